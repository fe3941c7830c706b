"""Writing, reading and deleting rows."""

from typing import Annotated, Any, NamedTuple, NotRequired

from fastapi import Path, Query
from pydantic import AfterValidator, Field, with_config
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from bitnear import InvalidInput, NotFound, Page, Record
from bitnear.arguments import giving_way
from bitnear.formats import check_unrounded
from bitnear.options import Filter
from bitnear.results import Metadata
from bitnear_server.bodies import json_value
from bitnear_server.demo import DIGIT
from bitnear_server.routing import Reading, Router, Writing
from bitnear_server.schemas import Body, ItemVector, Name, RowId, Vectors, example, taking

router = Router(tags=["vectors"])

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
async def upsert_vectors(call: Writing, name: Name, body: NewRows) -> Written:
    """Write rows, all or none, durably. A row replaces the one with its id; without an id it gets a new one."""
    return Written(await call.write(call.db[name].upsert, **body.columns()))


@router.get("/collections/{name}/vectors")
async def list_vectors(
    call: Reading,
    name: Name,
    cursor: Annotated[str | None, Query(description="The `cursor` of the page before.")] = None,
    limit: Annotated[int, Query(description="The most rows on the page.", ge=1)] = 100,
    filter: Annotated[str | None, Query(description="A filter, as JSON.")] = None,
) -> Page:
    """A page of rows in write order. The last page has no cursor."""
    return await call.read(call.db[name].page, cursor, limit, None if filter is None else json_value("filter", filter))


@router.post("/collections/{name}/vectors/delete")
async def delete_vectors(call: Writing, name: Name, body: Selection) -> Deleted:
    """Delete the rows with these ids, or those that pass a filter. An id that no row has is no error."""
    return Deleted(await call.write(call.db[name].delete, **body.given()))


@router.get(ROW)
async def get_vector(call: Reading, name: Name, id: Annotated[str, _row("0")]) -> Record:
    """One row."""
    return await call.read(call.db[name].get, id)


@router.patch(ROW)
async def set_metadata(call: Writing, name: Name, id: Annotated[str, _row("0")], body: NewMetadata) -> Record:
    """Replace a row's metadata, and keep its vector."""
    return await call.write(call.db[name].set_metadata, id, body.metadata)


@router.delete(ROW)
async def delete_vector(call: Writing, name: Name, id: Annotated[str, _row("1796")]) -> Deleted:
    """Delete one row; 404 if there is none."""
    if deleted := await call.write(call.db[name].delete, [id]):
        return Deleted(deleted)
    raise NotFound(f"{name} has no row with the id {id!r}")
