"""Making, listing, changing and dropping collections."""

from typing import Annotated, NamedTuple

from bitnear import Health, Info
from bitnear.options import Beta, Bits, FingerprintName, MeasureName, PackedOrder
from bitnear_server.routing import Reading, Router, Writing
from bitnear_server.schemas import Body, Name, example, named, taking

router = Router(tags=["collections"])

Sandbox = Annotated[str, named("sandbox")]


@taking(measure=MeasureName, beta=Beta, bit_order=PackedOrder)
class Defaults(Body):
    """What searches use when they name none: at first `jaccard`, and 1. `bit_order` can be stated once."""

    model_config = example(measure="jaccard", beta=1)


@taking(bits=Bits, fingerprint=FingerprintName)
class NewCollection(Defaults):
    """`bits`, or a `fingerprint`, or both."""

    model_config = example(bits=64, measure="hamming")


class Collections(NamedTuple):
    collections: list[Info]


@router.get("/collections")
async def list_collections(call: Reading) -> Collections:
    """Every collection, by name."""
    return Collections(await call.read(call.db.collections))


@router.put("/collections/{name}")
async def create_collection(call: Writing, name: Sandbox, body: NewCollection) -> Info:
    """Make a collection. If it exists, this succeeds where the settings agree and gives 409 where they do not."""
    return (await call.write(call.db.create, name, **body.given())).info()


@router.get("/collections/{name}")
async def get_collection(call: Reading, name: Name) -> Info:
    """A collection's settings and its number of rows."""
    return call.db[name].info()


@router.patch("/collections/{name}")
async def configure_collection(call: Writing, name: Name, body: Defaults) -> Info:
    """Change the default measure or β, or state the bit order. Nothing is rebuilt."""
    return await call.write(call.db[name].configure, **body.given())


@router.get("/collections/{name}/health")
async def collection_health(call: Reading, name: Name) -> Health:
    """How far the background merges are behind."""
    return call.db[name].health()


@router.post("/collections/{name}/compact")
async def compact_collection(call: Writing, name: Name) -> None:
    """Merge now, and give back the space of deleted rows. Left alone, the background does enough of this."""
    await call.job(call.db[name].compact)


@router.delete("/collections/{name}")
async def drop_collection(call: Writing, name: Sandbox) -> None:
    """Remove a collection and all its rows, for good."""
    await call.write(call.db.drop, name)
