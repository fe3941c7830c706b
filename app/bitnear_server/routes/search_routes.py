"""Searching, for one query or many."""

from starlette.responses import Response

from bitnear import BatchResult, SearchResult
from bitnear.options import SearchOptions
from bitnear_server.demo import DIGIT
from bitnear_server.replies import answering, reply
from bitnear_server.routes import memory
from bitnear_server.routing import Named, Reading, Router
from bitnear_server.schemas import Body, Name, RowId, Vector, Vectors, example, taking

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
    await call.reserve(calls.memory_for(calls.most_hits(1, **options)))
    pieces, plan = await call.search(calls.search, **options, progress=call.progress)
    call.service.metrics.count_search(plan)
    return call.stream(pieces, kind="search")


@router.post("/collections/{name}/search/batch", **answering(BatchResult))
async def search_batch(call: Reading, collection: Named, body: BatchSearch) -> Response:
    """The same for many queries, which is faster than one by one. All of them see the same rows."""
    calls, options = collection.json(), body.given()
    hits = calls.most_hits(len(body.vectors), **options)
    await memory.reserve_for_vectors(call, collection, body.vectors, calls.memory_for(hits))
    pieces, plan = await call.batch(calls.search_batch, **options, progress=call.progress)
    call.service.metrics.count_search(plan)
    return call.stream(pieces, kind="search")
