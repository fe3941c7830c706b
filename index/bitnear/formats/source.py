"""A file's content, gunzipped if need be, counted against a limit, and never held whole."""

import gzip
import io
import os
import zlib
from collections.abc import Callable, Iterator

from bitnear.errors import InvalidInput, LimitExceeded
from bitnear.work import Progress

MAX_LINE = 1 << 24


class Source:
    def __init__(self, file: io.BufferedReader, max_bytes: int | None, progress: Progress | None) -> None:
        self._file = file
        self._content = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
        self._size = os.fstat(file.fileno()).st_size if file.seekable() else 0
        self._max_bytes = max_bytes
        self._progress = progress
        self.consumed = 0
        """The bytes of content read so far."""

    def peek(self) -> bytes:
        """Some of the next bytes, which stay unread."""
        return _gunzipped(self._content.peek, 512)

    def read(self, size: int, /) -> bytes:
        return self._counted(_gunzipped(self._content.read, size))

    def blocks(self, size: int) -> Iterator[str]:
        """The text, in blocks of whole lines and of about `size` bytes."""
        line, encoding = 1, "utf-8-sig"
        while block := self.read(size):
            rest = self._counted(_gunzipped(self._content.readline, MAX_LINE))
            block += rest
            if len(rest) == MAX_LINE:
                line += block[:-1].count(b"\n")
                raise LimitExceeded(f"line {line} is longer than the limit of {MAX_LINE:,} bytes")
            try:
                text = block.decode(encoding)
            except UnicodeDecodeError as error:
                line += error.object.count(b"\n", 0, error.start)
                raise InvalidInput(f"line {line} is not UTF-8 text: save the file as UTF-8") from None
            if line == 1 and "\0" in text[:2]:
                raise InvalidInput("line 1 is not UTF-8 text: save the file as UTF-8")
            yield text
            line, encoding = line + block.count(b"\n"), "utf-8"

    def lines(self) -> Iterator[str]:
        """Each line with its ending, which may be LF, CRLF or CR."""
        for block in self.blocks(1 << 17):
            yield from io.StringIO(block, newline="")

    def _counted(self, data: bytes) -> bytes:
        self.consumed += len(data)
        if self._max_bytes is not None and self.consumed > self._max_bytes:
            raise LimitExceeded(f"the file's content passes the limit of {self._max_bytes:,} bytes")
        if self._progress and self._size:
            self._progress(self._file.tell(), self._size)
        return data


def _gunzipped(read: Callable[[int], bytes], size: int) -> bytes:
    try:
        return read(size)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InvalidInput(f"the gzip data is damaged or cut short: {error}") from None
