import gzip
from types import SimpleNamespace

import numpy as np
import pytest

from bitnear.formats import Header, read_file


@pytest.fixture
def load(tmp_path):
    """Save some content under a name, read it whole, and give the rows as strings of bits and in big-endian hex."""

    def load(name, content, expected=Header(), **options):  # noqa: B008
        path = tmp_path / name
        if isinstance(content, np.ndarray):
            with gzip.open(path, "wb", 1) if name.endswith(".gz") else path.open("wb") as file:
                np.save(file, content)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        with read_file(path, options, expected) as reader:
            batches = [batch for batch in reader if len(batch.vectors)]
        rows = [row for batch in batches for row in batch.vectors]
        return SimpleNamespace(
            header=reader.header,
            hex=[row.tobytes().hex() for row in rows],
            bits=["".join(f"{byte:08b}" for byte in row)[: reader.header.bits] for row in rows],
            ids=[id for batch in batches for id in batch.ids or [None] * len(batch.vectors)],
            metadata=[item for batch in batches for item in batch.metadata or [None] * len(batch.vectors)],
            lines=[line for batch in batches for line in batch.lines],
            batches=len(batches),
            skipped=reader.skipped,
            notes=reader.notes,
        )

    return load
