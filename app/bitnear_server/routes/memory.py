"""What each kind of request reserves before it works, in bytes."""

from typing import Any

from bitnear import Collection
from bitnear_server.calls import Call

EXPORT = 40 << 20
IMPORT = 48 << 20
STUDY = 64 << 20  # its sample of rows or of pairs
PATTERN = 200  # of the features of a Bayes error
VOTER = 400
COUNT = 60
ADDITION = 600  # a row of `unless-near`, with its match and their reply
BUTINA_PAIR = 12
REORDERED_PAIR = 16

_JOB_ROW = 100
_BLOCKS = 32 << 20  # of pairs or of samples, on their way through a job
_JOBS_SHARE = 0.75  # of the memory for work: a long job leaves the rest to searches


async def reserve_for_vectors(call: Call, collection: Collection, vectors: Any, more: int = 0) -> None:
    """A short form such as `{"ones": []}` becomes a whole vector. An array was weighed with its body."""
    decoded = 2 * len(vectors) * collection.view().settings.width if isinstance(vectors, list) else 0
    call.check_fits(decoded, "the vectors")
    await call.reserve(decoded + more)


async def reserve_for_job(call: Call, collection: Collection, more: int = 0, vectors: Any = None) -> None:
    rows = len(collection)
    own = _JOB_ROW * rows + min(_BLOCKS, _JOB_ROW * rows * rows) + more
    await reserve_for_vectors(call, collection, vectors, min(own, most_for_a_job(call)))


def most_for_a_job(call: Call) -> int:
    return int(_JOBS_SHARE * call.service.queues.work.size)
