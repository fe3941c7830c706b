"""Every file format behind two functions: `read_file` and `write_file`."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import chain
from pathlib import Path

from bitnear.arguments import one_of
from bitnear.errors import InvalidInput
from bitnear.formats.delimited import read_table, write_table
from bitnear.formats.fingerprints import FINGERPRINTS
from bitnear.formats.forms import VECTOR_FORMS
from bitnear.formats.fps import read_fps, write_fps
from bitnear.formats.jsonl import read_jsonl, write_jsonl
from bitnear.formats.model import Batch, Header, needs_stamp
from bitnear.formats.molecules import read_sdf, read_smi
from bitnear.formats.npy import MAGIC, read_npy, write_npy
from bitnear.formats.reader import Reader
from bitnear.formats.source import Source
from bitnear.options import ReadOptions
from bitnear.work import FilePath, Progress

_READERS: dict[str, Callable[[Reader], Iterator[Batch]]] = {
    "npy": read_npy,
    "fps": read_fps,
    "csv": read_table,
    "tsv": read_table,
    "jsonl": read_jsonl,
    "smi": read_smi,
    "sdf": read_sdf,
}
_WRITERS: dict[str, Callable[[Header, int, Iterable[Batch], bool], Iterator[bytes]]] = {
    "npy": write_npy,
    "fps": write_fps,
    "csv": partial(write_table, delimiter=","),
    "tsv": partial(write_table, delimiter="\t"),
    "jsonl": write_jsonl,
}
_MEDIA_TYPES = {
    "npy": "application/x-npy",
    "fps": "text/plain; charset=utf-8",
    "csv": "text/csv; charset=utf-8",
    "tsv": "text/tab-separated-values; charset=utf-8",
    "jsonl": "application/x-ndjson",
}
_SYNONYMS = {
    "ndjson": "jsonl",
    "json": "jsonl",
    "tab": "tsv",
    "smiles": "smi",
    "cxsmiles": "smi",
    "sd": "sdf",
    "mol": "sdf",
}
_FIRST_BYTES = {MAGIC: "npy", b"#FPS": "fps", b"{": "jsonl"}

READ_FORMATS = tuple(name + suffix for name in _READERS for suffix in ("", ".gz"))
WRITE_FORMATS = tuple(name + suffix for name in _WRITERS for suffix in ("", ".gz"))


@contextmanager
def read_file(
    path: FilePath,
    options: ReadOptions,
    expected: Header = Header(),  # noqa: B008
    progress: Progress | None = None,
) -> Iterator[Reader]:
    """Open a file of vectors or molecules. One of another length or type than `expected` is refused.

    `progress` counts the bytes of the file.
    """
    check_options(options)
    with Path(path).open("rb") as file:
        source = Source(file, options.get("max_bytes"), progress)
        format = _plain(options.get("format") or format_of(path) or _sniffed(source))
        with closing(Reader(source, format, options, expected, _READERS[format])) as reader:
            yield reader


def check_options(options: ReadOptions) -> None:
    """Refuse options that no file could be read with."""
    if format := options.get("format"):
        one_of("format", _plain(format), _READERS)
    if options.get("vector_form") is not None:
        one_of("vector_form", options.get("vector_form"), VECTOR_FORMS)
    if options.get("fingerprint") is not None:
        one_of("fingerprint", options.get("fingerprint"), FINGERPRINTS)


def write_file(format: str, header: Header, count: int, batches: Iterable[Batch]) -> Iterator[bytes]:
    """The bytes of a file that holds the batches, which have `count` rows in all."""
    format = export_format(None, format)
    chunks = _written(_plain(format), header, count, (batch for batch in batches if len(batch.vectors)))
    return _gzipped(chunks) if format.endswith(".gz") else chunks


def format_of(path: FilePath) -> str | None:
    """The format that a file's name gives, gzipped or not."""
    format = _plain(Path(Path(path).name.lower().removesuffix(".gz")).suffix)
    return format if format in _READERS else None


def export_format(path: FilePath | None, format: str | None) -> str:
    """One of `WRITE_FORMATS`: as given, or else as the path ends. A path that ends in .gz is gzipped."""
    name = _plain(format) if format else format_of(path or "")
    if name is None:
        raise InvalidInput(f"the file's name does not say what to write: give format ({', '.join(_WRITERS)})")
    gzipped = any(str(text).lower().endswith(".gz") for text in (path, format))
    return one_of("format", f"{name}.gz" if gzipped else name, WRITE_FORMATS)


def media_type(format: str) -> str:
    format = export_format(None, format)
    return "application/gzip" if format.endswith(".gz") else _MEDIA_TYPES[format]


def _plain(format: str) -> str:
    name = format.lower().removesuffix(".gz").lstrip(".")
    return _SYNONYMS.get(name, name)


def _sniffed(source: Source) -> str:
    start = source.peek().removeprefix(b"\xef\xbb\xbf").lstrip()
    for first_bytes, format in _FIRST_BYTES.items():
        if start.startswith(first_bytes):
            return format
    raise InvalidInput(f"neither the file's name nor its start says what it holds: give format ({', '.join(_READERS)})")


def _written(format: str, header: Header, count: int, batches: Iterator[Batch]) -> Iterator[bytes]:
    first = next(batches, None)
    header = header._replace(bit_order=header.bit_order or "big")
    yield from _WRITERS[format](header, count, chain([first] if first else [], batches), needs_stamp(header, first))


def _gzipped(chunks: Iterable[bytes]) -> Iterator[bytes]:
    compressor = zlib.compressobj(level=3, wbits=31)
    yield from filter(None, map(compressor.compress, chunks))
    yield compressor.flush()
