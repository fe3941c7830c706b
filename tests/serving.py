"""The service for tests, always on a free loopback port: in this process, or as a process of its own."""

import io
import json
import os
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from tempfile import TemporaryFile

import httpx
import numpy as np

from bitnear_server.configuration import Configuration
from bitnear_server.server import Server

PATIENCE = 300  # seconds: a first start compiles the kernels


def client(url, key=None):
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    return httpx.Client(base_url=url, headers=headers, timeout=PATIENCE, trust_env=False)


@contextmanager
def running(data, **settings):
    """An httpx client of a service on a thread of this process, with its `.url` and `.service` (and so `.service.db`).

    The keywords are settings, such as `demo=True` or `limits=Limits(max_k=5)`.
    """
    ready = Future()
    server = Server(Configuration(data=data, host="127.0.0.1", port=0, **settings), ready.set_result)
    with ThreadPoolExecutor(1) as thread:
        serving = thread.submit(server.run)
        try:
            wait([ready, serving], PATIENCE, FIRST_COMPLETED)
            if ready.done():
                with client(server.url, settings.get("api_key")) as http:
                    http.url, http.service = server.url, server.service
                    yield http
        finally:
            server.should_exit = True
            serving.result()


def drop_collections(db):
    for name in db.names():
        db.drop(name)


def environment(**variables):
    """Ours, with these in place of any setting that the developer has exported."""
    return {name: value for name, value in os.environ.items() if not name.startswith("BITNEAR_")} | variables


class ServerProcess:
    """`bitnear serve` with these options and variables, ready once the `with` block is entered, and gone after it.

    It has `.url`, an httpx client `.http`, the first line printed as `.greeting`, and the `.process` itself.
    """

    def __init__(self, data, *options, env=None, **popen):
        command = [sys.executable, "-m", "bitnear_server", "serve", "--data", str(data), "--port", "0", *options]
        self._env = environment(**env or {})
        self._log = TemporaryFile("a+")  # noqa: SIM115
        self.process = subprocess.Popen(
            command, env=self._env, stdout=subprocess.PIPE, stderr=self._log, text=True, **popen
        )

    def __enter__(self):
        alarm = threading.Timer(PATIENCE, self.process.kill)
        alarm.start()
        self.greeting = self.process.stdout.readline()
        alarm.cancel()
        if not self.greeting:
            log = self.log()
            self.__exit__()
            raise RuntimeError(f"the server did not start:\n{log}")
        self.url = self.greeting.split()[-1]
        self.http = client(self.url, self._env.get("BITNEAR_API_KEY"))
        return self

    def __exit__(self, *_):
        if self.greeting:
            self.http.close()
        try:
            self.stop()
        finally:
            self.kill()
            self.process.stdout.close()
            self._log.close()

    def stop(self):
        """SIGTERM; gives the exit status."""
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def log(self):
        """Its standard error so far."""
        self._log.seek(0)
        return self._log.read()


@contextmanager
def hanging_up(http, request_line, body=b"", length=None):
    """Send a request, and close the connection at the end of the block without reading the reply."""
    with socket.create_connection((http.base_url.host, http.base_url.port)) as connection:
        head = f"{request_line} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length or len(body)}\r\n\r\n"
        connection.sendall(head.encode() + body)
        yield


def ok(response):
    """The JSON of a reply that must have succeeded."""
    assert response.status_code == 200, response.text
    return response.json()


def refusal(response, status, code=None):
    """The detail of a reply that must be a problem document with this status."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    problem = response.json()
    assert problem["status"] == status
    assert code in (None, problem["code"])
    return problem["detail"]


def npy(array, **fields):
    """The keywords of a request whose body is the array, and then the fields."""
    body = io.BytesIO()
    np.save(body, array)
    rest = json.dumps(fields).encode() if fields else b""
    return {"content": body.getvalue() + rest, "headers": {"Content-Type": "application/x-npy"}}


def eventually(condition):
    """Wait for something that another thread or process brings about; gives its true value."""
    deadline = time.monotonic() + 30
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return value
