"""Writing, reading and deleting rows."""

from typing import Annotated, Any, NamedTuple, NotRequired

from fastapi import Path, Query
from pydantic import AfterValidator, Field, with_config
from starlette.responses import Response
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from bitnear import InvalidInput, NotFound, Page, Record
from bitnear.arguments import giving_way
from bitnear.formats import check_unrounded
from bitnear.options import Filter
from bitnear.results import Metadata
from bitnear_server.bodies import json_value
from bitnear_server.demo import DIGIT
from bitnear_server.replies import answering
from bitnear_server.routes import memory
from bitnear_server.routing import Named, Reading, Router, Writing
from bitnear_server.schemas import Body, ItemVector, RowId, Vectors, example, taking

router = Router(tags=["vectors"])

_FEW_ITEMS = 1000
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
        if self.items is None or len(given) > 1:
            raise InvalidInput("give either items, or vectors with their ids and metadata")
        check_unrounded(vectors := [item["vector"] for item in self.items])
        return {
            "vectors": vectors,
            "ids": [item.get("id") for item in self.items],
            "metadata": [item.get("metadata") for item in self.items],
        }


class NewMetadata(Body):
    model_config = example(metadata={"label": 0, "checked": True})

    metadata: Metadata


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
    columns = await call.service.queues.run(body.columns) if len(body.items or ()) > _FEW_ITEMS else body.columns()
    await memory.reserve_for_vectors(call, collection, columns["vectors"])
    return Written(await call.write(collection.upsert, **columns))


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
    """Replace a row's metadata, and keep its vector."""
    return await call.write(collection.set_metadata, id, body.metadata)


@router.delete(ROW)
async def delete_vector(call: Writing, collection: Named, id: Annotated[str, _row("1796")]) -> Deleted:
    """Delete one row; 404 if there is none."""
    if deleted := await call.write(collection.delete, [id]):
        return Deleted(deleted)
    raise NotFound(f"{collection.name} has no row with the id {id!r}")
