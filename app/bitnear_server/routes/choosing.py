"""Choosing a measure by its accuracy, and bits by their Bayes error."""

from typing import Annotated, Any

from pydantic import Field, WithJsonSchema
from starlette.responses import Response

import bitnear
from bitnear import BayesError, Classification, Evaluation, Features
from bitnear_server.demo import DIGIT
from bitnear_server.pictures import Format, drawable, shown
from bitnear_server.routing import Reader, Router
from bitnear_server.schemas import Beta, Body, Filter, MeasureName, MeasureOptions, Name, Vectors, example

router = Router(tags=["choosing"])

Label = Annotated[Any, WithJsonSchema({"type": ["string", "number", "boolean"]})]
Feature = Annotated[list[float], Field(description="`[p_a, p_b]`: the probability of a 1 in class A and in class B.")]
Voters = Annotated[int, Field(description="How many neighbours vote: 1, and at most 1,000.")]
Seed = Annotated[int, Field(description="Of the random choice of rows: 0.")]


class Labelled(Body):
    label: str = Field(description="A metadata field. Rows take part where it is a string, a number or a boolean.")
    filter: Filter | None = None


class Classify(Labelled, MeasureOptions):
    model_config = example(label="label", vectors=[DIGIT], k=5)

    vectors: Vectors
    k: Voters | None = None


class Evaluate(Labelled):
    """Either `vectors` with their true `labels`, or neither, for leave-one-out on a sample of the rows."""

    model_config = example(label="label", measures=["jaccard", "russell_rao", "sokal_michener"], betas=[0.5, 1])

    vectors: Vectors | None = None
    labels: list[Label] | None = None
    measures: list[MeasureName] | None = Field(None, description="By default, all.")
    betas: list[Beta] | None = Field(None, description="By default from 0 to 1 in tenths; at most 101.")
    weights: list[float] | None = Field(None, description="Tversky's two.")
    k: Voters | None = None
    sample: int | None = Field(None, description="How many rows to leave out, one at a time: 1,000.")
    seed: Seed | None = None


class ChooseFeatures(Labelled):
    model_config = example(label="label", classes=[3, 8], n=5)

    classes: list[Label] | None = Field(
        None, description="Two labels, or one to set against the rest. By default the only two, or the commonest."
    )
    n: int | None = Field(None, description="The most bits to choose: 10, and at most 100.")
    smoothing: float | None = Field(None, description="Added to each count of ones and of zeros: 1.")
    holdout: float | None = Field(None, description="The share of each class that is kept for testing: 0.25.")
    seed: Seed | None = None


class FeatureSet(Body):
    model_config = example(features=[[0.8, 0.2]], prior=0.5, candidates=[[0.8, 0.2], [0.6, 0.1]])

    features: list[Feature] = Field(description="At most 5,000.")
    prior: float | None = Field(None, description="The probability of class A: 0.5.")
    candidates: list[Feature] | None = Field(None, description="Features to try adding, each alone; at most 5,000.")


@router.post("/collections/{name}/classify")
async def classify(call: Reader, name: Name, body: Classify) -> Classification:
    """Label each vector by a vote of its k nearest rows. A tie goes to the label with the nearest neighbour."""
    return await call.batch(call.db[name].classify, **body.given(), progress=call.progress)


@router.post("/collections/{name}/evaluate", **drawable(Evaluation))
async def evaluate(call: Reader, name: Name, body: Evaluate, format: Format = "json") -> Response:
    """The accuracy of that vote for each measure at each β, and the best: Figure 1b of Zhang and Srihari."""
    return await shown(call, await call.job(call.db[name].evaluate, **body.given(), progress=call.progress), format)


@router.post("/collections/{name}/features")
async def features(call: Reader, name: Name, body: ChooseFeatures) -> Features:
    """Rank the bits, choose a set that tells two classes apart, and test it on rows that were held out."""
    return await call.job(call.db[name].features, **body.given(), progress=call.progress)


@router.post("/bayes-error", **drawable(BayesError))
async def bayes_error(call: Reader, body: FeatureSet, format: Format = "json") -> Response:
    """The least error of any classifier on independent binary features, and whether each candidate would lower it.

    The picture is the region of the features that would not, after Duin, van Haersma Buma and Roosma.
    """
    found = await call.job(bitnear.bayes_error, **body.given(), progress=call.progress)
    return await shown(call, found, format, body.candidates or ())
