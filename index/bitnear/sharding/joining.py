"""Joining a cluster that exists. Ray is imported here alone, since some of its habits must be turned off first."""

import logging
import os
import re
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

from bitnear.errors import Conflict, InvalidInput, MissingExtra, Unavailable

if find_spec("ray") is None:
    raise MissingExtra("a Ray address needs Ray: pip install 'bitnear[ray]'")

os.environ.setdefault("RAY_ENABLE_AUTO_CONNECT", "0")  # or a call without a connection would start a cluster
os.environ.setdefault("RAY_DISABLE_FAILURE_SIGNAL_HANDLER", "1")  # or SIGTERM would be taken for a crash

import ray as ray

_ADDRESS = re.compile(r"(?:\[([0-9A-Fa-f:]+)\]|([\w.-]+)):([0-9]{1,5})")
_DIAL_SECONDS = 5
_connecting = threading.Lock()


def connect(address: str) -> None:
    """A process has one connection, which its databases share, and which lasts until it exits."""
    match = _ADDRESS.fullmatch(address) if isinstance(address, str) else None
    if not match or int(match[3]) > 65_535:  # Ray takes some words for an order to start or to look for a cluster
        raise InvalidInput(f"ray_address must be the host:port of a cluster's head, not {address!r}")
    host, port = match[1] or match[2], int(match[3])
    with _connecting:
        if ray.is_initialized():
            current = ray.get_runtime_context().gcs_address
            if not current.endswith(f":{port}") or not _same_host(host, current.rpartition(":")[0].strip("[]")):
                raise Conflict(f"this process is connected to the Ray cluster at {current}, and cannot join another")
            return
        logging.getLogger("ray").propagate = True  # into the program's own log
        logging.getLogger("ray._private.worker").addFilter(lambda record: "SIGTERM handler" not in record.getMessage())
        try:
            socket.create_connection((host, port), _DIAL_SECONDS).close()  # Ray itself would try for minutes
            with ThreadPoolExecutor(1) as thread:  # on the main thread, Ray would replace the handler of SIGTERM
                thread.submit(ray.init, address, configure_logging=False, log_to_driver=False).result()
        except (OSError, RuntimeError, ray.exceptions.RayError) as error:
            raise Unavailable(f"cannot join the Ray cluster at {address}: {error}") from error


def check_connected() -> None:
    """Comes before calls into Ray, which a program that imported it first may have left free to start a cluster."""
    if not ray.is_initialized():
        raise Unavailable("the connection to Ray was shut down")


def _same_host(given: str, known: str) -> bool:
    """Ray turns a name for this machine into its outward address."""
    return given in (known, "localhost", "127.0.0.1", "::1")


def last_line(error: Exception) -> str:
    """Ray's errors hold whole tracebacks, which end in the cause."""
    return str(error).strip().rpartition("\n")[2] or type(error).__name__
