"""What all requests share, and its life from start to stop."""

import asyncio
import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

import numpy as np

import bitnear
from bitnear import Database, Unavailable
from bitnear_server.access import Gate
from bitnear_server.configuration import Configuration
from bitnear_server.demo import load_demo, require_demo
from bitnear_server.gathering import Gatherer
from bitnear_server.metrics import Metrics
from bitnear_server.queues import Queues

_PATIENCE = 60  # seconds for which an early request waits


class Service:
    """Made at once, so that probes are answered, and ready once `prepare` has run."""

    db: Database
    scratch: Path
    """The folder for files on their way in or out."""

    def __init__(self, configuration: Configuration) -> None:
        if configuration.demo:
            require_demo()
        self.configuration = configuration
        self.gate = Gate(configuration)
        self.queues = Queues(configuration)
        self.gatherer = Gatherer(self.queues)
        self.metrics = Metrics()
        self.ready = asyncio.Event()
        self.out_of_time = False

    def prepare(self) -> None:
        """Take the data folder, open its collections, and compile the kernels, or load them from their cache."""
        own = self.configuration
        self.db = Database(own.data, limits=own.limits, ray_address=own.ray_address, read_only=own.read_only)
        # With the data if it may be, since /tmp is often held in memory.
        self.scratch = Path(mkdtemp(prefix="bitnear-")) if own.read_only else own.data / ".scratch"
        if not own.read_only:
            shutil.rmtree(self.scratch, ignore_errors=True)  # what a crash left; only now is it ours to remove
            self.scratch.mkdir()
        self.db.warm_up()
        _warm_up_analyses()
        if self.configuration.demo:
            load_demo(self.db)

    async def wait_until_ready(self) -> None:
        with suppress(TimeoutError):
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
            if self.configuration.read_only:
                shutil.rmtree(self.scratch, ignore_errors=True)
            self.db.close()


def _warm_up_analyses() -> None:
    """Compiling holds the GIL, so a first job or study would slow every search for seconds."""
    index = bitnear.Index(np.ones((2, 8), bool))
    bitnear.cluster(index, "butina", 0)
    bitnear.cluster(index, "components", 0)
    bitnear.entropy(index)
    bitnear.entropy(bits=1)
