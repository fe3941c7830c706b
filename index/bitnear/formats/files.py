"""Every format behind three functions: `read_file`, `read_table_object` and `write_file`."""

import codecs
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple, cast, get_args

from bitnear.arguments import one_of, whole_number
from bitnear.errors import InvalidInput
from bitnear.formats.delimited import read_table, write_table
from bitnear.formats.fingerprint_types import fingerprint_type
from bitnear.formats.forms import VECTOR_FORMS
from bitnear.formats.fps import read_fps, write_fps
from bitnear.formats.frames import PARQUET_MAGIC, read_frame, read_parquet, write_parquet
from bitnear.formats.json_rows import read_json, write_jsonl
from bitnear.formats.layout import parse_delimiter
from bitnear.formats.model import Batch, Header, needs_stamp
from bitnear.formats.molecule_files import write_sdf, write_smi
from bitnear.formats.npy import MAGIC, read_npy, write_npy
from bitnear.formats.reader import Reader
from bitnear.formats.reals import TYPES
from bitnear.formats.sdf import read_sdf
from bitnear.formats.source import Source
from bitnear.options import ReadOptions, RepeatedIds, given
from bitnear.packing import BIT_ORDERS, MAX_BITS
from bitnear.work import FilePath, Progress


class _Format(NamedTuple):
    read: Callable[[Reader, Source], Iterator[Batch]]
    options: set[str]
    """Those of `_FORMAT_OPTIONS` that it can use."""


_COLUMN_OPTIONS = {"id_column", "vector_column", "vector_form", "repeated_ids"}
_FORMAT_OPTIONS = _COLUMN_OPTIONS | {"encoding", "delimiter", "header_line", "decimal_mark"}
_READERS = {
    "csv": _Format(read_table, _FORMAT_OPTIONS),
    "tsv": _Format(read_table, _FORMAT_OPTIONS),
    "smi": _Format(read_table, _FORMAT_OPTIONS),
    "sdf": _Format(read_sdf, {"id_column", "repeated_ids", "encoding", "decimal_mark"}),
    "fps": _Format(read_fps, {"repeated_ids", "encoding"}),
    "json": _Format(read_json, _COLUMN_OPTIONS | {"encoding"}),
    "jsonl": _Format(read_json, _COLUMN_OPTIONS | {"encoding"}),
    "parquet": _Format(read_parquet, _COLUMN_OPTIONS),
    "npy": _Format(read_npy, {"vector_form", "repeated_ids"}),
}
_WRITERS: dict[str, Callable[[Header, int, Iterable[Batch], bool], Iterator[bytes]]] = {
    "npy": write_npy,
    "fps": write_fps,
    "csv": partial(write_table, delimiter=","),
    "tsv": partial(write_table, delimiter="\t"),
    "jsonl": write_jsonl,
    "parquet": write_parquet,
    "smi": write_smi,
    "sdf": write_sdf,
}
_MEDIA_TYPES = {
    "npy": "application/x-npy",
    "fps": "text/plain; charset=utf-8",
    "csv": "text/csv; charset=utf-8",
    "tsv": "text/tab-separated-values; charset=utf-8",
    "jsonl": "application/x-ndjson",
    "parquet": "application/vnd.apache.parquet",
    "smi": "chemical/x-daylight-smiles",
    "sdf": "chemical/x-mdl-sdfile",
}
_SYNONYMS = {
    "ndjson": "jsonl",
    "tab": "tsv",
    "smiles": "smi",
    "cxsmiles": "smi",
    "ism": "smi",
    "sd": "sdf",
    "mol": "sdf",
    "pq": "parquet",
}
_FIRST_BYTES = {
    re.escape(MAGIC): "npy",
    PARQUET_MAGIC + b"\x15": "parquet",
    rb"\s*#(?:FPS|num_bits=)": "fps",
    rb'\s*(?:\{\s*["}]|\[\s*[\[{"\]])': "json",
    rb"(?:.*\n){3,5}.*V[23]000\s": "sdf",
}
_COMPRESSED = re.compile(r"\.(?:gz|bz2|xz|zst|zip)$")

READ_FORMATS = tuple(_READERS)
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
    with begin_file(Reader(options, expected), path, progress) as reader:
        yield reader


@contextmanager
def begin_file(reader: Reader, path: FilePath, progress: Progress | None) -> Iterator[Reader]:
    """As `read_file`, with a reader that keeps what it has learned if the file is refused."""
    with closing(Source(path, reader.options, progress)) as source, closing(reader):
        reader.format = _plain(reader.options.get("format") or format_of(source.name) or _sniffed(source.start))
        _check_usable(reader.options, _READERS[reader.format].options, f"{reader.format} files")
        reader.begin(_READERS[reader.format].read(reader, source))
        yield reader


@contextmanager
def read_table_object(
    table: object, options: ReadOptions, expected: Header, progress: Progress | None
) -> Iterator[Reader]:
    """As `read_file`, for a table of pandas, Polars or Arrow. `progress` counts its rows."""
    check_table_options(options)
    with closing(Reader(options, expected)) as reader:
        reader.begin(read_frame(reader, table, progress))
        yield reader


def check_table_options(options: ReadOptions) -> None:
    check_options(options)
    _check_usable(options, _COLUMN_OPTIONS, "a data frame")
    if options.get("format") is not None:
        raise InvalidInput("`format` does not apply to a data frame: leave it out")


def check_options(options: ReadOptions) -> None:
    """Refuse options that no file could be read with."""
    stated = given(options)
    if format := stated.get("format"):
        one_of("`format`", _plain(format), _READERS)
    choices = {"vector_form": VECTOR_FORMS, "bit_order": BIT_ORDERS, "repeated_ids": get_args(RepeatedIds)}
    for name, values in (choices | {"decimal_mark": (".", ","), "precision": TYPES}).items():
        if name in stated:
            one_of(f"`{name}`", stated[name], values)
    for name, least, most in ("bits", 1, MAX_BITS), ("dimensions", 1, MAX_BITS), ("header_line", 0, 1000):
        whole_number(name, stated.get(name, least), least, most)
    for name in "id_column", "vector_column":
        if not isinstance(stated.get(name, ""), str):
            raise InvalidInput(f"`{name}` must be a string, not {stated[name]!r}")
    if "fingerprint" in stated:
        fingerprint_type(stated["fingerprint"])
    if stated.keys() & {"dimensions", "precision"} and stated.keys() & {
        "bits",
        "bit_order",
        "fingerprint",
        "vector_form",
    }:
        raise InvalidInput("`dimensions` and `precision` are for embeddings, which take no option for bits")
    parse_delimiter(stated.get("delimiter"))
    try:
        b"    ".decode(stated.get("encoding", "utf-8"), "ignore")
    except LookupError, TypeError, ValueError:
        raise InvalidInput(
            f"`encoding` must be one such as utf-8, cp1252 or utf-16, not {stated['encoding']!r}"
        ) from None


def usable_options(options: ReadOptions, path: FilePath) -> ReadOptions:
    """Of the options meant for one file, those that another's format can use."""
    format = format_of(path)
    unusable = _FORMAT_OPTIONS - _READERS[format].options if format else set()
    return cast(ReadOptions, {name: value for name, value in options.items() if name not in unusable})


def _check_usable(options: ReadOptions, usable: set[str], subject: str) -> None:
    if unusable := sorted(given(options).keys() & _FORMAT_OPTIONS - usable):
        raise InvalidInput(
            f"{' and '.join(f'`{name}`' for name in unusable)} cannot apply to {subject}: leave that out"
        )


def write_file(format: str, header: Header, count: int, batches: Iterable[Batch]) -> Iterator[bytes]:
    """The bytes of a file that holds the batches, which have `count` rows in all."""
    format = export_format(None, format)
    if header.precision and _plain(format) == "fps":
        raise InvalidInput("fps holds only bits: export embeddings as npy, parquet, jsonl or csv")
    chunks = _written(_plain(format), header, count, (batch for batch in batches if len(batch.vectors)))
    return _gzipped(chunks) if format.endswith(".gz") else chunks


def format_of(path: FilePath) -> str | None:
    """The format that a file's name gives, compressed or not."""
    format = _plain(Path(_COMPRESSED.sub("", Path(path).name.lower())).suffix)
    return format if format in _READERS else None


def export_format(path: FilePath | None, format: str | None) -> str:
    """One of `WRITE_FORMATS`: as given, or else as the path ends. A path that ends in .gz is gzipped."""
    name = _plain(format) if format else format_of(path or "")
    if name is None:
        raise InvalidInput(f"the file's name does not say what to write: give `format` ({', '.join(_WRITERS)})")
    for text in path, format:
        if (suffix := _COMPRESSED.search(str(text).lower())) and suffix[0] != ".gz":
            raise InvalidInput(f"an export can be compressed only as .gz, not as {suffix[0]}")
    name = "jsonl" if name == "json" else name
    gzipped = any(str(text).lower().endswith(".gz") for text in (path, format))
    return one_of("format", f"{name}.gz" if gzipped else name, WRITE_FORMATS)


def media_type(format: str) -> str:
    format = export_format(None, format)
    return "application/gzip" if format.endswith(".gz") else _MEDIA_TYPES[format]


def _plain(format: str) -> str:
    name = _COMPRESSED.sub("", str(format).lower()).lstrip(".")
    return _SYNONYMS.get(name, name)


def _sniffed(start: bytes) -> str:
    """Text that shows no other format is a table."""
    start = start.removeprefix(codecs.BOM_UTF8)
    if (
        start.startswith((b"\xd0\xcf\x11\xe0", b"\x80\x04\x95", b"\x89HDF", b"SQLite format"))
        or start[257:262] == b"ustar"
    ):
        raise InvalidInput(
            f"the file is neither text nor one of {', '.join(READ_FORMATS)}: save its rows as one of those"
        )
    return next((format for pattern, format in _FIRST_BYTES.items() if re.match(pattern, start)), "csv")


def _written(format: str, header: Header, count: int, batches: Iterator[Batch]) -> Iterator[bytes]:
    first = next(batches, None)
    header = header._replace(bit_order=header.bit_order or "big")
    yield from _WRITERS[format](header, count, chain([first] if first else [], batches), needs_stamp(header, first))


def _gzipped(chunks: Iterable[bytes]) -> Iterator[bytes]:
    compressor = zlib.compressobj(level=3, wbits=31)
    yield from filter(None, map(compressor.compress, chunks))
    yield compressor.flush()
