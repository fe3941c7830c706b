"""Making, listing, changing and dropping collections."""

from typing import Annotated, NamedTuple

from bitnear import Info
from bitnear_server.routing import Reader, Router, Writer
from bitnear_server.schemas import Beta, BitOrder, Bits, Body, MeasureName, Name, example, named

router = Router(tags=["collections"])

Sandbox = Annotated[str, named("sandbox")]


class Defaults(Body):
    """What searches use when they name none: at first `jaccard`, and 1."""

    model_config = example(measure="jaccard", beta=1)

    measure: MeasureName | None = None
    beta: Beta | None = None


class NewCollection(Defaults):
    model_config = example(bits=64, measure="hamming")

    bits: Bits
    bit_order: BitOrder | None = None


class Collections(NamedTuple):
    collections: list[Info]


@router.get("/collections")
async def list_collections(call: Reader) -> Collections:
    """Every collection, by name."""
    return Collections(await call.read(call.db.collections))


@router.put("/collections/{name}")
async def create_collection(call: Writer, name: Sandbox, body: NewCollection) -> Info:
    """Make a collection. If it exists, this succeeds where the settings agree and gives 409 where they do not."""
    return (await call.write(call.db.create, name, **body.given())).info()


@router.get("/collections/{name}")
async def get_collection(call: Reader, name: Name) -> Info:
    """A collection's settings and its number of rows."""
    return call.db[name].info()


@router.patch("/collections/{name}")
async def configure_collection(call: Writer, name: Name, body: Defaults) -> Info:
    """Change the default measure or β. Nothing is rebuilt."""
    return await call.write(call.db[name].configure, **body.given())


@router.delete("/collections/{name}")
async def drop_collection(call: Writer, name: Sandbox) -> None:
    """Remove a collection and all its rows, for good."""
    await call.write(call.db.drop, name)
