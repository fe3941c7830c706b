"""Jobs on a whole collection, whose answers are streamed line by line."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import batched
from typing import Annotated, Any, Literal

import orjson
from fastapi import Query
from pydantic import Field
from starlette.responses import Response

from bitnear import BitnearError, Member, Pair, Pick, formats
from bitnear.options import ClusterOptions, DiverseOptions, Filter, MaxDistance, Method, OtherFilter, PairOptions
from bitnear_server.calls import Call
from bitnear_server.problems import problem
from bitnear_server.replies import plain
from bitnear_server.routes import memory
from bitnear_server.routing import Named, Reading, Router
from bitnear_server.schemas import Body, RowId, example, taking

router = Router(tags=["jobs"])

_LINES_A_PIECE = 1000

Line = Pair | Member | Pick
LineFormat = Annotated[Literal["jsonl", "csv"], Query(description="JSON Lines, or CSV with a header.")]


@taking(PairOptions, max_distance=MaxDistance, filter=Filter, other_filter=OtherFilter)
class PairsJob(Body):
    """A threshold, `k`, or both. `filter` chooses among this collection's rows, `other_filter` among the other's."""

    model_config = example(min_similarity=0.93)

    other: Annotated[str, Field(description="The collection whose rows go on the right.")] | None = None


@taking(ClusterOptions, max_distance=MaxDistance, filter=Filter)
class ClustersJob(Body):
    """One threshold, within which rows are neighbours."""

    model_config = example(method="butina", min_similarity=0.7)

    method: Method


@taking(DiverseOptions, filter=Filter)
class DiverseJob(Body):
    model_config = example(n=10)

    n: Annotated[int, Field(description="How many picks at most, those of `first` included.")] | None = None
    first: Annotated[list[RowId], Field(description="The ids to begin with.")] | None = None


def _streaming(kind: type[Line]) -> dict[str, Any]:
    text = {"schema": {"type": "string"}}
    description = (
        f"Lines with the fields {', '.join(f'`{field}`' for field in kind._fields)}. A job that fails midway ends "
        "with a line that begins with `error`, and the connection breaks."
    )
    content = {formats.media_type(format).partition(";")[0]: text for format in ("jsonl", "csv")}
    return {"response_class": Response, "responses": {200: {"description": description, "content": content}}}


@router.post("/collections/{name}/pairs", **_streaming(Pair))
async def pairs(call: Reading, collection: Named, body: PairsJob, format: LineFormat = "jsonl") -> Response:
    """Each unordered pair of rows within a threshold, once and in no set order.

    With `k` or `other`, each row is instead a query on the left, with its hits on the right, nearest first. In JSON
    Lines a pair also has its `similarity`.
    """
    options = _limited(call, body)
    if body.other is not None:
        options["other"] = await call.collection(body.other)
    await memory.reserve_for_job(call, collection)
    return _stream(call, Pair, format, partial(collection.pairs, **options))


@router.post("/collections/{name}/clusters", **_streaming(Member))
async def clusters(call: Reading, collection: Named, body: ClustersJob, format: LineFormat = "jsonl") -> Response:
    """Each row with its cluster and that cluster's centre: RDKit's Butina clusters, or connected components."""
    options, pairs = _limited(call, body), 0
    each = memory.REORDERED_PAIR if options.get("reordering") else memory.BUTINA_PAIR
    if body.method == "butina":  # which holds its pairs
        options["max_pairs"] = min(options["max_pairs"], memory.most_for_a_job(call) // each)
        pairs = min(options["max_pairs"], len(collection) ** 2 // 2)
    await memory.reserve_for_job(call, collection, each * max(pairs, 0))
    return _stream(call, Member, format, partial(collection.json().clusters, **options))


@router.post("/collections/{name}/diverse", **_streaming(Pick))
async def diverse(call: Reading, collection: Named, body: DiverseJob, format: LineFormat = "jsonl") -> Response:
    """MaxMin picks: each is the row farthest from its nearest earlier pick, and comes with that distance."""
    await memory.reserve_for_job(call, collection)
    return _stream(call, Pick, format, partial(collection.diverse, **body.given()))


def _limited(call: Call, body: Body) -> dict[str, Any]:
    """A request can only lower the service's limit."""
    options, most = body.given(), call.db.limits.max_pairs
    return options | {"max_pairs": min(options.get("max_pairs", most), most)}


def _stream(call: Call, kind: type[Line], format: str, job: Callable[..., Iterable[Line]]) -> Response:
    def lines() -> Iterator[Line]:  # a generator, so that the job begins on the stream's thread
        yield from job(progress=call.progress)

    if format == "csv":
        return call.stream(formats.csv_rows(kind._fields, lines()), formats.media_type(format), last_line=_csv_error)
    return call.stream(_json_lines(lines()), formats.media_type(format), last_line=_json_error)


def _json_lines(lines: Iterator[Line]) -> Iterator[bytes]:
    for piece in batched((orjson.dumps(plain(line)) for line in lines), _LINES_A_PIECE, strict=False):
        yield b"\n".join(piece) + b"\n"


def _json_error(error: BitnearError) -> str:
    return f'{{"error":{bytes(problem(error).body).decode()}}}\n'


def _csv_error(error: BitnearError) -> str:
    """It has more columns than any job, which a strict reader refuses."""
    found = orjson.loads(problem(error).body)
    return "".join(formats.csv_rows(["error", str(found["status"]), found["code"], found["detail"]], []))
