"""The headline searches on a user's own vectors."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.datasets import split
from benchmarks.duels import Course, nearest
from benchmarks.harness import Row
from benchmarks.suites.search import BATCH
from bitnear import Database, Index


def own_file(path: Path, measure: str) -> Iterator[Row]:
    """Any file that a collection imports. Its rows are shuffled, since the last of them become the queries."""
    with TemporaryDirectory() as folder, Database(Path(folder, "data")) as db:
        db.import_file("own", path)
        db["own"].export_file(Path(folder, "own.npy"))
        vectors = split(np.random.default_rng(0).permutation(np.load(Path(folder, "own.npy"))))
    course = Course(path.name, vectors, measure, Index(vectors.rows, vectors.bits, measure=measure))
    for batch in (1, BATCH):
        yield from nearest(course, batch=batch)
