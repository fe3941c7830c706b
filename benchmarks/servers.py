"""Servers to measure, each in a process of its own on loopback or a private socket, for the length of a block."""

import os
import shutil
import signal
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any

import numpy as np

from bitnear import Database
from bitnear.packing import Packed

Address = tuple[str, int]


@contextmanager
def _process(command: list[Any], stop: int = signal.SIGTERM, **options: Any) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(command, text=True, **options) as process:
        try:
            yield process
        finally:
            process.send_signal(stop)


@contextmanager
def bitnear_service(rows: Packed, bits: int, measure: str, metadata: list[dict] | None = None) -> Iterator[Address]:
    """`bitnear serve` with its defaults, and the rows as the collection `rows`."""
    with TemporaryDirectory() as folder:
        with Database(folder) as db:
            db.create("rows", bits, measure).upsert(rows, range(len(rows)), metadata)
        with serving(Path(folder)) as (address, _):
            yield address


@contextmanager
def serving(folder: Path) -> Iterator[tuple[Address, int]]:
    """The address and the process id of `bitnear serve` with its defaults."""
    command = [sys.executable, "-m", "bitnear_server", "serve", "--data", folder, "--port", "0"]
    defaults = {name: value for name, value in os.environ.items() if not name.startswith("BITNEAR_")}
    with _process(command, env=defaults, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        yield ("127.0.0.1", int(server.stdout.readline().rpartition(":")[2])), server.pid


@contextmanager
def faiss_service(rows: Packed) -> Iterator[Address]:
    """`benchmarks.faiss_service`. Requests that come before it has loaded the rows wait."""
    with TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as listener:
        np.save(path := Path(folder, "rows.npy"), rows)
        command = [sys.executable, "-m", "benchmarks.faiss_service", path, str(listener.fileno())]
        with _process(command, pass_fds=[listener.fileno()], cwd=Path(__file__).parent.parent):
            yield listener.getsockname()


@contextmanager
def echo(reply: bytes) -> Iterator[Callable[[], bytes]]:
    """A call that fetches these bytes from a thread, over a loopback connection that stays open."""
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()) as near:

        def answer(far: socket.socket) -> None:
            with far:
                while far.recv(1):
                    far.sendall(reply)

        def fetch() -> bytes:
            near.send(b"?")
            return near.recv(len(reply), socket.MSG_WAITALL)

        Thread(target=answer, args=listener.accept()[:1], daemon=True).start()
        yield fetch


def has_pgvector() -> bool:
    if not all(map(shutil.which, ("initdb", "postgres", "pg_config"))):
        return False
    shared = subprocess.check_output(["pg_config", "--sharedir"], text=True).strip()
    return Path(shared, "extension", "vector.control").exists()


@contextmanager
def pgvector(rows: Packed, bits: int) -> Iterator[Any]:
    """A psycopg connection to a new PostgreSQL that holds `rows (id, v)` in memory, and scans on one thread."""
    import psycopg

    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    with TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        quiet = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        subprocess.run(["initdb", "--no-sync", "--auth=trust", "--username=bench", "data"], check=True, **quiet)
        settings = {
            "listen_addresses": "",
            "unix_socket_directories": folder,
            "shared_buffers": f"{2 * (rows.nbytes + 64 * len(rows)) // 2**20 + 128}MB",
            "max_parallel_workers_per_gather": 0,
            "jit": "off",
            "fsync": "off",
        }
        command = ["postgres", "-D", "data", *(f"--{name}={value}" for name, value in settings.items())]
        with _process(command, signal.SIGQUIT, **quiet) as server:
            while subprocess.run(["pg_isready", "--quiet", "--host", folder]).returncode and server.poll() is None:
                time.sleep(0.05)
            with psycopg.connect(host=folder, user="bench", dbname="postgres", autocommit=True) as connection:
                connection.execute(f"CREATE EXTENSION vector; CREATE UNLOGGED TABLE rows (id int, v bit({bits}))")
                with connection.cursor().copy("COPY rows FROM STDIN (FORMAT binary)") as copy:
                    copy.write(b"PGCOPY\n\xff\r\n\0" + bytes(8))
                    for id, row in enumerate(rows):  # two fields, each after its length in bytes
                        copy.write(struct.pack(">hiiii", 2, 4, id, 4 + len(row), bits) + row.tobytes())
                    copy.write(b"\xff\xff")
                connection.execute("VACUUM (FREEZE, ANALYZE) rows")
                yield connection
