"""The measures themselves: their properties and their entropy, in the whole space and in a collection."""

from typing import Annotated, Any, NamedTuple

from fastapi import Path, Query
from pydantic import BeforeValidator, Field
from starlette.responses import Response

import bitnear
from bitnear import MEASURES, Curves, Entropy, Properties
from bitnear_server.pictures import Format, drawable, shown
from bitnear_server.routing import Reader, Router
from bitnear_server.schemas import Beta, Bits, MeasureName, Name, Options

router = Router(tags=["measures"])


def _split(values: list[str] | None) -> list[str] | None:
    return values and [part.strip() for value in values for part in value.split(",")]


def _many(description: str) -> Any:
    return Field(None, description=f"{description} Separate them with commas, or repeat the parameter.")


Commas = BeforeValidator(_split)
Measure = Annotated[str, Path(description="The measure.", openapi_examples={"demo": {"value": "sokal_michener"}})]


class Parameters(Options):
    beta: Beta | None = None
    weights: Annotated[list[float] | None, Commas] = _many("Tversky's two.")


class Setting(Parameters):
    measure: MeasureName | None = None


class TiiLimits(Options):
    bits: Bits | None = None
    max_ones: int | None = Field(None, description="λ: the most bits that a vector has set.")
    max_overlap: int | None = Field(None, description="M: the most that two vectors share. By default, λ.")


class TableQuery(TiiLimits):
    beta: Beta | None = None


class PropertiesQuery(TiiLimits, Parameters):
    pass


class Binning(Options):
    bins: int | None = Field(None, description="Equal steps up to the greatest distance: 100, and at most 1,000.")
    format: Format = "json"

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in super().given().items() if name != "format"}


class Space(Binning):
    bits: Bits = Field(examples=[10])


class Sample(Binning):
    pairs: int | None = Field(None, description="How many pairs of rows to compare: 100,000, and at most 1,000,000.")
    seed: int | None = Field(None, description="Of the sample: 0.")


class Sweep(Options):
    measures: Annotated[list[str] | None, Commas] = _many("By default, all.")
    betas: Annotated[list[float] | None, Commas] = _many("By default from 0 to 1 in tenths; at most 101.")
    weights: Annotated[list[float] | None, Commas] = _many("Tversky's two.")


class SpaceEntropyQuery(Space, Parameters):
    pass


class SpaceCurvesQuery(Space, Sweep):
    pass


class StoredEntropyQuery(Sample, Setting):
    pass


class StoredCurvesQuery(Sample, Sweep):
    pass


class Measures(NamedTuple):
    measures: list[Properties]


@router.get("/measures")
async def list_measures(query: Annotated[TableQuery, Query()]) -> Measures:
    """The property table: every measure's formula and properties at one β, by default 1."""
    return Measures([bitnear.properties(name, **query.given()) for name in MEASURES])


@router.get("/measures/{measure}/properties")
async def measure_properties(measure: Measure, query: Annotated[PropertiesQuery, Query()]) -> Properties:
    """Which axioms a measure obeys, what Zhang and Srihari published, and how the planner searches it.

    `tii` is null without `bits` and `max_ones`.
    """
    return bitnear.properties(measure, **query.given())


@router.get("/measures/{measure}/entropy", **drawable(Entropy))
async def measure_entropy(call: Reader, measure: Measure, query: Annotated[SpaceEntropyQuery, Query()]) -> Response:
    """The histogram of the distances of all ordered pairs of vectors of one length, and its entropy in nats."""
    return await shown(call, await call.job(bitnear.entropy, measure=measure, **query.given()), query.format)


@router.get("/entropy", **drawable(Curves))
async def entropy_curves(call: Reader, query: Annotated[SpaceCurvesQuery, Query()]) -> Response:
    """That entropy over β, one curve a measure: Figure 1a of Zhang and Srihari."""
    curves = await call.job(bitnear.entropy_curves, **query.given(), progress=call.progress)
    return await shown(call, curves, query.format)


@router.get("/collections/{name}/properties")
async def collection_properties(call: Reader, name: Name, query: Annotated[Setting, Query()]) -> Properties:
    """The properties of a measure, by default the collection's own, with `tii` for the stored vectors."""
    return await call.read(call.db[name].properties, **query.given())


@router.get("/collections/{name}/entropy", **drawable(Entropy))
async def collection_entropy(call: Reader, name: Name, query: Annotated[StoredEntropyQuery, Query()]) -> Response:
    """The histogram of the distances of a seeded sample of pairs of rows, and its entropy in nats."""
    return await shown(call, await call.job(call.db[name].entropy, **query.given()), query.format)


@router.get("/collections/{name}/entropy/curves", **drawable(Curves))
async def collection_curves(call: Reader, name: Name, query: Annotated[StoredCurvesQuery, Query()]) -> Response:
    """That entropy over β, one curve a measure, all on the same pairs."""
    curves = await call.job(call.db[name].entropy_curves, **query.given(), progress=call.progress)
    return await shown(call, curves, query.format)
