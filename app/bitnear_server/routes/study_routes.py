"""The studies of labelled rows and of features: accuracy, useful bits and the Bayes error."""

from typing import Annotated, Any

from pydantic import Field, WithJsonSchema
from starlette.responses import Response

import bitnear
from bitnear import BayesError, Classification, Evaluation, Features
from bitnear.options import ClassifyOptions, EvaluateOptions, FeatureOptions, Filter
from bitnear_server.demo import DIGIT
from bitnear_server.routes import memory
from bitnear_server.routes.drawing import ReplyFormat, drawable, shown
from bitnear_server.routing import Named, Reading, Router
from bitnear_server.schemas import Body, Vectors, example, taking

router = Router(tags=["studies"])

AnyLabel = Annotated[Any, WithJsonSchema({"type": ["string", "number", "boolean"]})]
Probabilities = Annotated[
    list[float], Field(description="`[p_a, p_b]`: the probability of a 1 in class A and in class B.")
]


@taking(filter=Filter)
class Labelled(Body):
    label: str = Field(description="A metadata field. Rows take part where it is a string, a number or a boolean.")


@taking(ClassifyOptions)
class Classify(Labelled):
    model_config = example(label="label", vectors=[DIGIT], k=5)

    vectors: Vectors


@taking(EvaluateOptions)
class Evaluate(Labelled):
    """Either `vectors` with their true `labels`, or neither, for leave-one-out on a sample of the rows."""

    model_config = example(label="label", measures=["jaccard", "russell_rao", "sokal_michener"], betas=[0.5, 1])

    vectors: Vectors | None = None
    labels: list[AnyLabel] | None = None


@taking(FeatureOptions)
class ChooseFeatures(Labelled):
    model_config = example(label="label", classes=[3, 8], n=5)

    classes: list[AnyLabel] | None = Field(
        None, description="Two labels, or one to set against the rest. By default the only two, or the commonest."
    )


class FeatureSet(Body):
    model_config = example(features=[[0.8, 0.2]], prior=0.5, candidates=[[0.8, 0.2], [0.6, 0.1]])

    features: list[Probabilities] = Field(description="At most 5,000.")
    prior: float | None = Field(None, description="The probability of class A: 0.5.")
    candidates: list[Probabilities] | None = Field(
        None, description="Features to try adding, each alone; at most 5,000."
    )


@router.post("/collections/{name}/classify")
async def classify(call: Reading, collection: Named, body: Classify) -> Classification:
    """AnyLabel each vector by a vote of its k nearest rows. A tie goes to the label with the nearest neighbour."""
    voters = memory.VOTER * len(body.vectors) * max(body.given().get("k", 1), 1)
    call.check_fits(voters, "the votes")
    await memory.reserve_for_vectors(call, collection, body.vectors, voters)
    return await call.batch(collection.classify, **body.given(), progress=call.progress)


@router.post("/collections/{name}/evaluate", **drawable(Evaluation))
async def evaluate(call: Reading, collection: Named, body: Evaluate, format: ReplyFormat = "json") -> Response:
    """The accuracy of that vote for each measure at each β, and the best: Figure 1b of Zhang and Srihari."""
    await memory.reserve_for_job(call, collection, vectors=body.vectors)
    return await shown(call, await call.job(collection.evaluate, **body.given(), progress=call.progress), format)


@router.post("/collections/{name}/features")
async def features(call: Reading, collection: Named, body: ChooseFeatures) -> Features:
    """Rank the bits, choose a set that tells two classes apart, and test it on rows that were held out."""
    await memory.reserve_for_job(call, collection, memory.STUDY)
    return await call.job(collection.features, **body.given(), progress=call.progress)


@router.post("/bayes-error", **drawable(BayesError))
async def bayes_error(call: Reading, body: FeatureSet, format: ReplyFormat = "json") -> Response:
    """The least error of any classifier on independent binary features, and whether each candidate would lower it.

    The picture is the region of the features that would not, after Duin, van Haersma Buma and Roosma.
    """
    await call.reserve(min(memory.most_for_a_job(call), memory.PATTERN << min(len(body.features), 30)))
    found = await call.job(bitnear.bayes_error, **body.given(), progress=call.progress)
    return await shown(call, found, format, body.candidates or ())
