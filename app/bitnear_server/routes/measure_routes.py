"""The measures themselves: their properties and their entropy, in the whole space and in a collection."""

from typing import Annotated, Any, NamedTuple

from fastapi import Path, Query
from pydantic import Field
from starlette.responses import Response

import bitnear
from bitnear import MEASURES, Curves, Entropy, Properties
from bitnear.options import (
    Beta,
    Bins,
    CurveOptions,
    EntropyOptions,
    MeasureOptions,
    SweepOptions,
    TiiOptions,
    Weights,
    given,
)
from bitnear_server.routes import memory
from bitnear_server.routes.drawing import ReplyFormat, drawable, shown
from bitnear_server.routing import Named, Reading, Router
from bitnear_server.schemas import Fields, Length, taking

router = Router(tags=["measures"])


MeasureInPath = Annotated[str, Path(description="The measure.", openapi_examples={"demo": {"value": "sokal_michener"}})]


@taking(TiiOptions, beta=Beta)
class TableQuery(Fields):
    pass


@taking(weights=Weights)
class PropertiesQuery(TableQuery):
    pass


@taking(MeasureOptions)
class MeasureQuery(Fields):
    pass


class Drawn(Fields):
    format: ReplyFormat = "json"

    def given(self) -> dict[str, Any]:
        return given(self.__dict__, format=None)


@taking(bins=Bins)
class Space(Drawn):
    bits: Length = Field(examples=[10], json_schema_extra={"example": 10})  # /docs fills in only the latter


@taking(beta=Beta, weights=Weights)
class SpaceEntropyQuery(Space):
    pass


@taking(SweepOptions)
class SpaceCurvesQuery(Space):
    pass


@taking(EntropyOptions)
class StoredEntropyQuery(Drawn):
    pass


@taking(CurveOptions)
class StoredCurvesQuery(Drawn):
    pass


class Measures(NamedTuple):
    measures: list[Properties]


@router.get("/measures")
async def list_measures(query: Annotated[TableQuery, Query()]) -> Measures:
    """The property table: every measure's formula and properties at one β, by default 1."""
    return Measures([bitnear.properties(name, **query.given()) for name in MEASURES])


@router.get("/measures/{measure}/properties")
async def measure_properties(measure: MeasureInPath, query: Annotated[PropertiesQuery, Query()]) -> Properties:
    """Which axioms a measure obeys, what Zhang and Srihari published, and how the planner searches it.

    `tii` is null without `bits` and `max_ones`.
    """
    return bitnear.properties(measure, **query.given())


@router.get("/measures/{measure}/entropy", **drawable(Entropy))
async def measure_entropy(
    call: Reading, measure: MeasureInPath, query: Annotated[SpaceEntropyQuery, Query()]
) -> Response:
    """The histogram of the distances of all ordered pairs of vectors of one length, and its entropy in nats."""
    return await shown(call, await call.job(bitnear.entropy, measure=measure, **query.given()), query.format)


@router.get("/entropy", **drawable(Curves))
async def entropy_curves(call: Reading, query: Annotated[SpaceCurvesQuery, Query()]) -> Response:
    """That entropy over β, one curve a measure: Figure 1a of Zhang and Srihari."""
    curves = await call.job(bitnear.entropy_curves, **query.given(), progress=call.progress)
    return await shown(call, curves, query.format)


@router.get("/collections/{name}/properties")
async def collection_properties(
    call: Reading, collection: Named, query: Annotated[MeasureQuery, Query()]
) -> Properties:
    """The properties of a measure, by default the collection's own, with `tii` for the stored vectors."""
    return await call.read(collection.properties, **query.given())


@router.get("/collections/{name}/entropy", **drawable(Entropy))
async def collection_entropy(
    call: Reading, collection: Named, query: Annotated[StoredEntropyQuery, Query()]
) -> Response:
    """The histogram of the distances of a seeded sample of pairs of rows, and its entropy in nats."""
    await memory.reserve_for_job(call, collection, memory.STUDY)
    return await shown(call, await call.job(collection.entropy, **query.given()), query.format)


@router.get("/collections/{name}/entropy/curves", **drawable(Curves))
async def collection_curves(call: Reading, collection: Named, query: Annotated[StoredCurvesQuery, Query()]) -> Response:
    """That entropy over β, one curve a measure, all on the same pairs."""
    await memory.reserve_for_job(call, collection, memory.STUDY)
    curves = await call.job(collection.entropy_curves, **query.given(), progress=call.progress)
    return await shown(call, curves, query.format)
