"""A saved `Index`: a NumPy archive of its packed `vectors` and, as JSON, its `settings`. Nothing in it is a pickle."""

import io
import zipfile
import zlib
from typing import Any

import numpy as np
import orjson

from bitnear.disk import save_file
from bitnear.errors import InvalidInput
from bitnear.formats.source import open_file
from bitnear.packing import Packed
from bitnear.work import FilePath

FORMAT = 1

_SETTINGS = ("bits", "bit_order", "fingerprint", "measure", "beta")


def save_index(path: FilePath, vectors: Packed, *settings: object) -> None:
    text = orjson.dumps({"format": FORMAT, **dict(zip(_SETTINGS, settings, strict=True))})
    archive = io.BytesIO()
    np.savez(archive, vectors=vectors, settings=np.frombuffer(text, np.uint8))
    save_file(path, [archive.getvalue()])


def load_index(path: FilePath) -> tuple[Packed, dict[str, Any]]:
    """The vectors, first bit high, and the other arguments of the index. The archive's checksums are tested."""
    with open_file(path) as file:
        try:
            with np.lib.npyio.NpzFile(file) as archive:
                settings = orjson.loads(archive["settings"].tobytes())
                if (format := settings["format"]) == FORMAT:
                    return archive["vectors"], {name: settings[name] for name in _SETTINGS}
        except (
            zipfile.BadZipFile,
            zlib.error,
            EOFError,
            KeyError,
            OSError,
            RuntimeError,
            TypeError,
            ValueError,
        ) as error:
            raise InvalidInput(f"{path} is damaged, or is no index that `save` wrote: {error}") from None
    raise InvalidInput(f"{path} has format version {format}, and this bitnear reads {FORMAT}: upgrade bitnear")
