"""A file's content: unpacked, counted against a limit, and never held whole. It can be read more than once."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import IO, Any

from bitnear.errors import InvalidInput, LimitExceeded
from bitnear.options import ReadOptions
from bitnear.work import FilePath, Progress

MAX_LINE = 1 << 24

_BLOCK_BYTES = 1 << 20
_XZ_MEMORY = 1 << 28  # four times what the highest preset needs; a file may ask for gigabytes
_OPENERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\x00": lambda file: closing(_XzFile(file)),
    rb"\x28\xb5\x2f\xfd": zstd.open,
}
_DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile, NotImplementedError)
_MULTIPART = re.compile(rb"--\S+\r\ncontent-disposition: *form-data", re.IGNORECASE)


def open_file(path: FilePath) -> IO[bytes]:
    if Path(path).is_dir():
        raise InvalidInput(f"{path} is a folder: give one file, or each of its files in turn")
    return Path(path).open("rb")


class Source:
    """`progress` counts the bytes of the file as it lies on the disk."""

    def __init__(self, path: FilePath, options: ReadOptions, progress: Progress | None) -> None:
        self.name = Path(path).name
        """The file's name; for a zip archive, that of the file inside."""
        self._encoding, self._max_bytes = options.get("encoding") or "utf-8", options.get("max_bytes")
        self._progress, self._size, self._consumed = progress, 0, 0
        with ExitStack() as stack:
            self._stack = stack
            self._content = self._file = stack.enter_context(open_file(path))
            if not self._file.seekable():
                self._content = self._file = self._spooled()
            with _unpacking():
                if self._start().startswith(b"PK\3\4"):
                    self._content = stack.enter_context(self._member())
                for magic, opener in _OPENERS.items():
                    if re.match(magic, self._start()):
                        self._content = stack.enter_context(opener(self._content))
                        break
                self.start = self._start()
                """The first bytes of the content."""
            if _MULTIPART.match(self.start):
                raise InvalidInput(
                    "the data is a multipart form: send the file itself as the body, as `curl -X POST -T FILE` does"
                )
            self._size, self._consumed = os.fstat(self._file.fileno()).st_size, 0
            self._stack = stack.pop_all()

    def close(self) -> None:
        self._stack.close()

    def read(self, size: int, /) -> bytes:
        with _unpacking():
            data = self._content.read(size)
        self.count(len(data))
        return data

    def count(self, size: int) -> None:
        """Take note of so many more bytes of content."""
        self._consumed += size
        if self._max_bytes is not None and self._consumed > self._max_bytes:
            raise LimitExceeded(f"the file's content passes the limit of {self._max_bytes:,} bytes")
        if self._progress and self._size:
            self._progress(self._file.tell(), self._size)

    def rewind_count(self) -> None:
        """The content is about to be read again."""
        self._consumed = 0

    def seekable(self) -> IO[bytes]:
        """The content as a plain file, for a reader that counts what it unpacks itself."""
        if self._content is not self._file:
            self._content = self._file = self._spooled()
            self._size, self._consumed = self._consumed, 0
        return self._file

    @contextmanager
    def looking_ahead(self) -> Iterator[None]:
        """Reading inside this block counts as no progress, since it will be done again."""
        progress = self._progress
        self._progress = (lambda done, total: progress(0, total)) if progress else None
        try:
            yield
        finally:
            self._progress = progress

    def text(self) -> Iterator[str]:
        """The text from its start, in pieces."""
        with _unpacking():
            self._content.seek(0)
        self._consumed, first = 0, True
        decoder = codecs.getincrementaldecoder(self._encoding)()
        while True:
            data = self.read(_BLOCK_BYTES)
            try:
                text = decoder.decode(data, final=not data)
            except UnicodeError as error:
                raise self._not_text(self._consumed - len(data) + getattr(error, "start", 0)) from None
            if first and "\0" in text[:2]:
                raise self._not_text(0)
            if not data:
                return
            yield text.removeprefix("\ufeff") if first else text
            first = False

    def blocks(self) -> Iterator[tuple[int, str]]:
        """The text from its start in blocks of whole lines, each with the number of its first.

        Lines keep their endings, which may be LF, CRLF or CR. The last gets an LF if it has none.
        """
        line, rest = 1, ""
        for piece in self.text():
            cut = piece.rfind("\n") + 1 or piece.rfind("\r", 0, -1) + 1
            if cut:
                block, rest = rest + piece[:cut], piece[cut:]
                yield line, block
                line += block.count("\n") + ("\r" in block and block.count("\r") - block.count("\r\n"))
            elif len(rest := rest + piece) > MAX_LINE:
                raise LimitExceeded(f"line {line} is longer than the limit of {MAX_LINE:,} characters")
        if rest:
            yield line, rest + "\n"

    def _not_text(self, position: int) -> InvalidInput:
        self._content.seek(0)
        sizes = (min(_BLOCK_BYTES, position - start) for start in range(0, position, _BLOCK_BYTES))
        line = 1 + sum(self._content.read(size).count(b"\n") for size in sizes)
        return InvalidInput(
            f"line {line} is not {self._encoding.upper()} text: if the file is text, give its `encoding`, "
            "such as cp1252 or utf-16"
        )

    def _start(self) -> bytes:
        self._content.seek(0)
        start = self._content.read(4096)
        self._content.seek(0)
        return start

    def _member(self) -> IO[bytes]:
        archive = self._stack.enter_context(zipfile.ZipFile(self._file))
        members = [each for each in archive.infolist() if not re.search(r"/$|^__MACOSX/|\.DS_Store$", each.filename)]
        if any(member.filename == "[Content_Types].xml" for member in members):
            raise InvalidInput("the file is a workbook or document of Microsoft Office: save its table as CSV")
        if len(members) != 1:
            raise InvalidInput(f"the file is a zip archive (or .npz) of {len(members):,} files: give one of them")
        [member] = members
        # Python unpacks a zip's other methods without any bound.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) or member.flag_bits & 1:
            raise InvalidInput("the zip archive is encrypted, or packed by a rare method: unpack it first")
        self.name = member.filename
        return archive.open(member)

    def _spooled(self) -> IO[bytes]:
        spool = self._stack.enter_context(closing(tempfile.TemporaryFile()))  # noqa: SIM115
        spool.writelines(iter(lambda: self.read(_BLOCK_BYTES), b""))
        spool.seek(0)
        return spool


class _XzFile:
    """As `lzma.open`, which takes no limit on memory. It can go back only to its start."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.seek(0)

    def seek(self, position: int) -> None:
        self._file.seek(position)
        self._stream = lzma.LZMADecompressor(memlimit=_XZ_MEMORY)

    def read(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            packed = b""
            if self._stream.eof:  # files may be joined end to end
                if not (packed := (self._stream.unused_data + self._file.read(8192)).lstrip(b"\0")):
                    break
                self._stream = lzma.LZMADecompressor(memlimit=_XZ_MEMORY)
            elif self._stream.needs_input and not (packed := self._file.read(8192)):
                raise EOFError("it ends too soon")
            data += self._stream.decompress(packed, size - len(data))
        return bytes(data)

    def close(self) -> None:
        pass


def split_lines(block: str) -> list[str]:
    """The lines of one of `Source.blocks`, without their endings."""
    return with_lf(block).split("\n")[:-1]


def with_lf(block: str) -> str:
    return block.replace("\r\n", "\n").replace("\r", "\n") if "\r" in block else block


def ended_lines(block: str) -> Iterator[str]:
    return iter(io.StringIO(block, newline=""))


@contextmanager
def _unpacking() -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        if getattr(error, "errno", None):  # the disk's fault, not the data's
            raise
        raise InvalidInput(f"the compressed data is damaged or cut short: {error}") from None
