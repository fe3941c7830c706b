"""Searching, for one query or many."""

from bitnear import BatchResult, SearchResult
from bitnear.options import SearchOptions
from bitnear_server.demo import DIGIT
from bitnear_server.routing import Reading, Router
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


@router.post("/collections/{name}/search")
async def search(call: Reading, name: Name, body: Search) -> SearchResult:
    """The exact nearest rows, by distance and then by write order, and the plan that found them.

    A search by `id` leaves out that row. A threshold without `k` gives every hit, or an error if they are too many.
    """
    collection, options = call.db[name], body.given()
    found = await call.quick(collection.try_search, **options)
    if found is None:
        found = await call.read(collection.search, **options, progress=call.progress)
    call.service.metrics.count_search(found.plan)
    return found


@router.post("/collections/{name}/search/batch")
async def search_batch(call: Reading, name: Name, body: BatchSearch) -> BatchResult:
    """The same for many queries, which is faster than one by one. All of them see the same rows."""
    found = await call.batch(call.db[name].search_batch, **body.given(), progress=call.progress)
    call.service.metrics.count_search(found.plan)
    return found
