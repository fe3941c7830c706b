"""Writing, reading and deleting rows."""

from typing import Annotated, Any, NamedTuple, NotRequired, TypedDict

from fastapi import Path, Query
from pydantic import AfterValidator, Field, with_config
from starlette.responses import Response

from bitnear import Addition, InvalidInput, NotFound, Page, Record
from bitnear.arguments import giving_way
from bitnear.formats import check_unrounded
from bitnear.options import CountOptions, Filter, MaxDistance
from bitnear.results import Metadata
from bitnear_server.bodies import json_value
from bitnear_server.calls import Call
from bitnear_server.demo import DIGIT
from bitnear_server.replies import answering
from bitnear_server.routes import memory
from bitnear_server.routing import Named, Reading, Router, Writing
from bitnear_server.schemas import Body, ItemVector, RowId, Vectors, example, taking

router = Router(tags=["vectors"])

_FEW_ITEMS = 1000
_PARSED = 4  # how much larger metadata is as objects than as text
ROW = "/collections/{name}/vectors/{id:text}"


def _row(id: str) -> Any:
    return Path(description="The row's id, percent-encoded.", openapi_examples={"demo": {"value": id}})


@with_config(Body.model_config)
class Item(TypedDict):  # checked in a quarter of a model's time
    id: NotRequired[RowId | None]
    vector: ItemVector
    metadata: NotRequired[Metadata | None]


class NewRows(Body):
    """Either `items`, or the same by column: `vectors`, and perhaps `ids` and `metadata`."""

    model_config = example(items=[{"id": "mine", "vector": DIGIT, "metadata": {"label": 0}}])

    items: Annotated[list[Annotated[Item, AfterValidator(giving_way)]], Field(fail_fast=True)] | None = None
    vectors: Vectors | None = None
    ids: list[RowId | None] | None = None
    metadata: Annotated[list[Metadata | None], Field(fail_fast=True)] | None = None

    def columns(self) -> dict[str, Any]:
        given = self.given()
        if self.items is None and self.vectors is not None:
            return given
        if self.items is None or given.keys() & {"vectors", "ids", "metadata"}:
            raise InvalidInput("give either items, or vectors with their ids and metadata")
        check_unrounded(vectors := [item["vector"] for item in self.items])
        del given["items"]
        return given | {
            "vectors": vectors,
            "ids": [item.get("id") for item in self.items],
            "metadata": [item.get("metadata") for item in self.items],
        }


@taking(CountOptions, max_distance=MaxDistance)
class UnlessNear(NewRows):
    """Rows as for an upsert, and a threshold."""

    model_config = example(items=[{"id": "again", "vector": DIGIT, "metadata": {"label": 0}}], min_similarity=0.95)


class NewMetadata(Body):
    """Either `fields`, which are set beside the row's others, or `metadata`, which replaces them all."""

    model_config = example(fields={"checked": True})

    fields: Metadata | None = None
    metadata: Metadata | None = None


class Wanted(Body):
    model_config = example(ids=["0", "none such"])

    ids: list[RowId]


@taking(filter=Filter)
class Counting(Body):
    model_config = example(filter={"label": 8})


class Fetched(NamedTuple):
    """The row of each id, in their order; null where there is none."""

    items: list[Record | None]


class Counted(NamedTuple):
    """How many rows match."""

    count: int  # type: ignore[assignment]


class Additions(NamedTuple):
    """What became of each row, in the order given."""

    results: list[Addition]


@taking(filter=Filter)
class Selection(Body):
    """Either `ids` or `filter`."""

    model_config = example(ids=["mine"])

    ids: list[RowId] | None = None


class Written(NamedTuple):
    """The id of each row, in the order given."""

    ids: list[str]


class Deleted(NamedTuple):
    """How many rows were there to delete."""

    deleted: int


@router.post("/collections/{name}/vectors")
async def upsert_vectors(call: Writing, collection: Named, body: NewRows) -> Written:
    """Write rows, all or none, durably. A row replaces the one with its id; without an id it gets a new one."""
    columns = await _columns(call, body)
    await memory.reserve_for_vectors(call, collection, columns["vectors"])
    return Written(await call.write(collection.upsert, **columns))


@router.post("/collections/{name}/vectors/unless-near")
async def add_unless_near(call: Writing, collection: Named, body: UnlessNear) -> Additions:
    """Write each row in turn, unless a row lies within the threshold, even an earlier one of this request.

    No other write comes between the search and the writing. Only rows that pass `filter` keep a row out.
    """
    columns = await _columns(call, body)
    replied = len(columns["vectors"]) * (memory.ADDITION + _PARSED * collection.view().longest_record)
    call.check_fits(replied, "the matches")
    await memory.reserve_for_vectors(call, collection, columns["vectors"], replied)
    return Additions(list(await call.write(collection.add_unless_near, **columns, progress=call.progress)))


async def _columns(call: Call, body: NewRows) -> dict[str, Any]:
    return await call.service.queues.run(body.columns) if len(body.items or ()) > _FEW_ITEMS else body.columns()


@router.post("/collections/{name}/vectors/get", **answering(Fetched))
async def get_vectors(call: Reading, collection: Named, body: Wanted) -> Response:
    """The rows with these ids."""
    calls = collection.json()
    await call.reserve(_PARSED * calls.memory_for(len(body.ids), vectors=True))
    return call.stream(await call.search(calls.get_many, body.ids), kind="search")


@router.post("/collections/{name}/count")
async def count(call: Reading, collection: Named, body: Counting) -> Counted:
    """How many rows pass a filter."""
    return Counted(await call.search(collection.count, **body.given()))


@router.get("/collections/{name}/vectors", **answering(Page))
async def list_vectors(
    call: Reading,
    collection: Named,
    cursor: Annotated[str | None, Query(description="The `cursor` of the page before.")] = None,
    limit: Annotated[int, Query(description="The most rows on the page.", ge=1)] = 100,
    filter: Annotated[str | None, Query(description="A filter, as JSON.")] = None,
) -> Response:
    """A page of rows in write order. The last page has no cursor."""
    calls, wanted = collection.json(), None if filter is None else json_value("filter", filter)
    await call.reserve(calls.memory_for(min(limit, len(collection)), vectors=True))
    return call.stream(await call.search(calls.page, cursor, limit, wanted), kind="search")


@router.post("/collections/{name}/vectors/delete")
async def delete_vectors(call: Writing, collection: Named, body: Selection) -> Deleted:
    """Delete the rows with these ids, or those that pass a filter. An id that no row has is no error."""
    return Deleted(await call.write(collection.delete, **body.given()))


@router.get(ROW)
async def get_vector(call: Reading, collection: Named, id: Annotated[str, _row("0")]) -> Record:
    """One row."""
    return await call.read(collection.get, id)


@router.patch(ROW)
async def set_metadata(call: Writing, collection: Named, id: Annotated[str, _row("0")], body: NewMetadata) -> Record:
    """Change some fields of a row's metadata, or replace it whole. The vector stays."""
    if (body.fields is None) == (body.metadata is None):
        raise InvalidInput("give either fields, to set those, or metadata, to replace all of it")
    if body.fields is not None:
        return await call.write(collection.update_metadata, id, body.fields)
    return await call.write(collection.set_metadata, id, body.metadata)


@router.delete(ROW)
async def delete_vector(call: Writing, collection: Named, id: Annotated[str, _row("1796")]) -> Deleted:
    """Delete one row; 404 if there is none."""
    if deleted := await call.write(collection.delete, [id]):
        return Deleted(deleted)
    raise NotFound(f"{collection.name} has no row with the id {id!r}")
