"""A load generator light enough to share a small machine with the server that it measures."""

import re
import selectors
import socket
import time
from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

from benchmarks.servers import Address

_HEAD = re.compile(rb"HTTP/1\.1 (\d+) .*?content-length: (\d+).*?\r\n\r\n", re.DOTALL)


class Load(NamedTuple):
    """The time that all the requests took, and each one's latency and reply."""

    seconds: float
    latencies: list[float]
    replies: list[bytes]


def post_all(address: Address, path: str, bodies: Sequence[bytes], connections: int) -> Load:
    """Each connection sends the next body as soon as its last is answered."""
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: ".encode()
    waiting = enumerate([b"%b%d\r\n\r\n%b" % (head, len(body), body) for body in bodies])
    latencies, replies = [0.0] * len(bodies), [b""] * len(bodies)
    asked: dict[socket.socket, tuple[int, float, bytearray]] = {}

    def ask(connection: socket.socket) -> None:
        if following := next(waiting, None):
            asked[connection] = following[0], time.perf_counter(), bytearray()
            connection.sendall(following[1])

    with ExitStack() as stack, selectors.DefaultSelector() as selector:
        opened = [stack.enter_context(socket.create_connection(address)) for _ in range(connections)]
        start = time.perf_counter()
        for connection in opened:
            selector.register(connection, selectors.EVENT_READ)
            ask(connection)
        while asked:
            for key, _ in selector.select():
                number, sent, received = asked[key.fileobj]
                if not (more := key.fileobj.recv(65_536)):
                    raise ConnectionError("the server hung up")
                received += more
                if (match := _HEAD.match(received)) and len(received) == match.end() + int(match[2]):
                    latencies[number], replies[number] = time.perf_counter() - sent, bytes(received[match.end() :])
                    assert match[1] == b"200", received
                    del asked[key.fileobj]
                    ask(key.fileobj)
        return Load(time.perf_counter() - start, latencies, replies)
