"""What all requests share, and its life from start to stop."""

import asyncio
import shutil
from contextlib import suppress

import numpy as np

import bitnear
from bitnear import Database, Unavailable
from bitnear_server.access import Gate
from bitnear_server.configuration import Configuration
from bitnear_server.demo import load_demo, require_demo
from bitnear_server.metrics import Metrics
from bitnear_server.queues import Queues

_PATIENCE = 60  # seconds for which an early request waits


class Service:
    """Made at once, so that probes are answered, and ready once `prepare` has run."""

    db: Database

    def __init__(self, settings: Configuration) -> None:
        if settings.demo:
            require_demo()
        self.settings = settings
        self.gate = Gate(settings)
        self.queues = Queues(settings.max_queue)
        self.metrics = Metrics()
        self.ready = asyncio.Event()
        self.out_of_time = False

    def prepare(self) -> None:
        """Take the data folder, open its collections, and compile the kernels, or load them from their cache."""
        self.settings.scratch.mkdir(parents=True, exist_ok=True)
        self.db = Database(self.settings.data, limits=self.settings.limits, ray_address=self.settings.ray_address)
        shutil.rmtree(self.settings.scratch)  # what a crash left; only now is it ours to remove
        self.settings.scratch.mkdir()
        self.db.warm_up()
        _warm_up_analyses()
        if self.settings.demo:
            load_demo(self.db)

    async def wait_until_ready(self) -> None:
        with self.queues.read.admit(), suppress(TimeoutError):
            await asyncio.wait_for(self.ready.wait(), _PATIENCE)
        self.check_ready()

    def check_ready(self) -> None:
        if not self.ready.is_set():
            raise Unavailable("the service is starting: it opens its collections and compiles its kernels")

    def cancel_work(self) -> None:
        """Make all work fail at its next step."""
        self.out_of_time = True

    def close(self) -> None:
        self.cancel_work()
        self.queues.close()
        if hasattr(self, "db"):
            self.db.close()


def _warm_up_analyses() -> None:
    """Compiling holds the GIL, so a first job or study would slow every search for seconds."""
    index = bitnear.Index(np.ones((2, 8), bool))
    bitnear.cluster(index, "butina", 0)
    bitnear.cluster(index, "components", 0)
    bitnear.entropy(index)
    bitnear.entropy(bits=1)
