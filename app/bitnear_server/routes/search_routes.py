"""Searching, for one query or many."""

from typing import Annotated, NamedTuple

from pydantic import Field
from starlette.responses import Response

from bitnear import BatchResult, Collection, Recall, SearchResult
from bitnear.options import (
    SAMPLED_QUERIES,
    CountOptions,
    Filter,
    MaxDistance,
    RecallOptions,
    SearchOptions,
    SubstructureOptions,
)
from bitnear_server.calls import Call
from bitnear_server.demo import DIGIT
from bitnear_server.replies import answering, reply
from bitnear_server.routes import memory
from bitnear_server.routing import Named, Reading, Router
from bitnear_server.schemas import Body, Name, RowId, Vector, Vectors, example, named, taking

router = Router(tags=["search"])


@taking(SearchOptions)
class Search(Body):
    """Either `vector` or `id`. With neither `k` nor a threshold, k is 10."""

    model_config = example(vector=DIGIT, k=3)

    vector: Vector | None = None
    id: RowId | None = None


@taking(SearchOptions)
class BatchSearch(Body):
    model_config = example(vectors=[DIGIT, {"ones": [24, 25, 26, 88, 89]}], k=3, measure="dice", filter={"label": 8})

    vectors: Vectors


@taking(CountOptions, max_distance=MaxDistance)
class CountWithin(Body):
    model_config = example(vectors=[DIGIT], min_similarity=0.6)

    vectors: Vectors


@taking(SubstructureOptions, filter=Filter)
class Substructure(Body):
    model_config = example(pattern="c1ccccc1C(=O)[OH]", k=10)

    pattern: Annotated[str, Field(description="A SMILES or a SMARTS. The plan's `reason` says how it was read.")]
    k: Annotated[int, Field(description="Only the first so many.")] | None = None


@taking(RecallOptions)
class RecallTrial(Body):
    model_config = example(k=3)

    vectors: Annotated[Vectors, Field(description="The queries: by default, 100 of the rows.")] | None = None
    k: int = 10


class Recalls(NamedTuple):
    """One for each oversampling."""

    recalls: list[Recall]


class Counts(NamedTuple):
    """A number for each query."""

    counts: list[int]


@router.post("/collections/{name}/search", **answering(SearchResult))
async def search(call: Reading, name: Name, body: Search) -> Response:
    """The exact nearest rows, by distance and then by write order, and the plan that found them.

    A search by `id` leaves out that row. A threshold without `k` gives every hit, or an error if they are too many.
    """
    collection, options = await call.collection(name), body.given()
    if found := await call.service.gatherer.search(collection, options):
        call.service.metrics.count_search(found.plan)
        return reply(found)
    calls = collection.json()
    await call.reserve(calls.memory_for(calls.most_hits(1, **options), vectors=bool(options.get("with_vectors"))))
    pieces, plan = await call.search(calls.search, **options, progress=call.progress)
    call.service.metrics.count_search(plan)
    return call.stream(pieces, kind="search")


@router.post("/collections/{name}/search/batch", **answering(BatchResult))
async def search_batch(call: Reading, collection: Named, body: BatchSearch) -> Response:
    """The same for many queries, which is faster than one by one. All of them see the same rows."""
    return await _search_many(call, collection, body, batch=True)


@router.post("/collections/{name}/search/any", **answering(SearchResult))
async def search_any(call: Reading, collection: Named, body: BatchSearch) -> Response:
    """One list for all the queries: each row once, at its least distance to any. A hit's `query` says to which."""
    return await _search_many(call, collection, body, batch=False)


@router.post("/collections/{name}/search/count")
async def count_within(call: Reading, collection: Named, body: CountWithin) -> Counts:
    """How many rows lie within a threshold of each query. There may be any number."""
    await memory.reserve_for_vectors(call, collection, body.vectors, memory.COUNT * len(body.vectors))
    return Counts(await call.batch(collection.count_within, **body.given(), progress=call.progress))


@router.post("/collections/{name}/substructure", **answering(SearchResult))
async def substructure(call: Reading, name: Annotated[str, named("molecules")], body: Substructure) -> Response:
    """The molecules that hold a pattern, in write order. The collection must have the fingerprint `pattern`."""
    collection = await call.collection(name)
    calls = collection.json()
    await call.reserve(calls.memory_for(len(collection), vectors=True))
    pieces, _ = await call.job(calls.substructure, **body.given(), progress=call.progress)
    return call.stream(pieces, kind="search")


@router.post("/collections/{name}/recall")
async def recall(call: Reading, name: Annotated[str, named("pixels")], body: RecallTrial) -> Recalls:
    """For embeddings: the share of the true k nearest that each oversampling finds."""
    collection, options = await call.collection(name), body.given()
    vectors = options.pop("vectors", None)
    hits = memory.VOTER * min(body.k, len(collection)) * (SAMPLED_QUERIES if vectors is None else len(vectors))
    call.check_fits(hits, "the hits")
    await memory.reserve_for_vectors(call, collection, vectors, max(hits, 0))
    return Recalls(list(await call.job(collection.recall, vectors, **options, progress=call.progress)))


async def _search_many(call: Call, collection: Collection, body: BatchSearch, *, batch: bool) -> Response:
    calls, options = collection.json(), body.given()
    needed = calls.memory_for(calls.most_hits(len(body.vectors), **options), vectors=bool(options.get("with_vectors")))
    await memory.reserve_for_vectors(call, collection, body.vectors, needed)
    pieces, plan = await call.batch(
        calls.search_batch if batch else calls.search_any, **options, progress=call.progress
    )
    call.service.metrics.count_search(plan)
    return call.stream(pieces, kind="search")
