"""Making, listing, changing and dropping collections."""

from typing import Annotated, NamedTuple

from pydantic import Field

from bitnear import Checked, Health, Info
from bitnear.options import Beta, Bits, Dimensions, FingerprintName, MeasureName, PackedOrder, StoredPrecision
from bitnear_server.routes import memory
from bitnear_server.routing import Named, Reading, Router, Writing
from bitnear_server.schemas import Body, Name, example, named, taking

router = Router(tags=["collections"])

Sandbox = Annotated[str, named("sandbox")]


@taking(measure=MeasureName, beta=Beta, bit_order=PackedOrder)
class Defaults(Body):
    """What searches use when they name none: at first `jaccard`, and 1. `bit_order` can be stated once."""

    model_config = example(measure="jaccard", beta=1)


@taking(bits=Bits, fingerprint=FingerprintName, dimensions=Dimensions, precision=StoredPrecision)
class NewCollection(Defaults):
    """`bits`, or a `fingerprint`, or both; or for embeddings, `dimensions`."""

    model_config = example(bits=64, measure="hamming")


class Mending(Body):
    model_config = example(drop=False)

    drop: bool | None = Field(None, description="Leave out rows without a sound copy, instead of changing nothing.")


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
async def get_collection(call: Reading, collection: Named) -> Info:
    """A collection's settings and its number of rows."""
    return collection.info()


@router.patch("/collections/{name}")
async def configure_collection(call: Writing, collection: Named, body: Defaults) -> Info:
    """Change the default measure or β, or state the bit order. Nothing is rebuilt."""
    return await call.write(collection.configure, **body.given())


@router.get("/collections/{name}/health")
async def collection_health(call: Reading, collection: Named) -> Health:
    """How far the background merges are behind."""
    return collection.health()


@router.post("/collections/{name}/compact")
async def compact_collection(call: Writing, collection: Named) -> None:
    """Merge now, and give back the space of deleted rows. Left alone, the background does enough of this."""
    await call.job(collection.compact)


@router.get("/collections/{name}/check")
async def check_collection(call: Reading, name: Name) -> Checked:
    """Read all that the collection stores, and name the damaged rows."""
    await call.reserve(memory.IMPORT)
    return await call.job(call.db.check, name, call.progress)


@router.post("/collections/{name}/mend")
async def mend_collection(call: Writing, name: Name, body: Mending) -> Checked:
    """Build a damaged collection anew from all sound copies of its rows. A sound one is left as it is."""
    await call.reserve(memory.IMPORT)
    return await call.write(call.db.mend, name, **body.given(), progress=call.progress)


@router.delete("/collections/{name}")
async def drop_collection(call: Writing, name: Sandbox) -> None:
    """Remove a collection and all its rows, for good."""
    await call.write(call.db.drop, name)
