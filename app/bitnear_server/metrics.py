"""What Prometheus is told. No label takes its value from a request's own text, so each has a bounded set."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from bitnear import Database, NotFound, Plan
from bitnear_server.queues import Queues

MOST_COLLECTIONS = 100  # with a label of their own; the smaller ones are summed
_OTHERS = "(others)"  # no collection can have this name
_SECONDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 5, 30, 300)
_SHARES = (0.001, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.99, 1)


class Metrics:
    def __init__(self) -> None:
        self._counted = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        requests = Counter("bitnear_requests", "Requests answered.", ["route", "status"], registry=registry)
        seconds = Histogram("bitnear_request_seconds", "Time taken.", ["route"], buckets=_SECONDS, registry=registry)
        scanned = Histogram(
            "bitnear_search_scanned", "Share of rows counted.", ["strategy"], buckets=_SHARES, registry=registry
        )
        # Finding a series by its labels takes longer than counting in it.
        self._requests = cache(requests.labels)
        self._seconds = cache(seconds.labels)
        self._scanned = cache(scanned.labels)

    def count_request(self, route: str, status: int, seconds: float) -> None:
        self._requests(route, status).inc()
        self._seconds(route).observe(seconds)

    def count_search(self, plan: Plan) -> None:
        self._scanned(plan.strategy).observe(plan.scanned)

    def report(self, db: Database, queues: Queues) -> bytes:
        return generate_latest(self._counted) + generate_latest(_Levels(db, queues))


class _Levels(Collector):
    """What is read off the service at the time of a scrape."""

    def __init__(self, db: Database, queues: Queues) -> None:
        self._db, self._queues = db, queues

    def collect(self) -> Iterator[GaugeMetricFamily]:
        queued = GaugeMetricFamily("bitnear_queued_requests", "Requests that run or wait.", labels=["lane"])
        for kind, taken in self._queues.taken.items():
            queued.add_metric([kind], taken)
        yield queued

        collections = sorted(self._db.collections(), key=lambda info: -info.count)
        rows = GaugeMetricFamily("bitnear_collection_rows", "Rows stored.", labels=["collection"])
        for info in collections[:MOST_COLLECTIONS]:
            rows.add_metric([info.name], info.count)
        if others := collections[MOST_COLLECTIONS:]:
            rows.add_metric([_OTHERS], sum(info.count for info in others))
        yield rows

        sound = [info.name for info in collections if info.state == "ok"]
        yield GaugeMetricFamily("bitnear_damaged_collections", "Damaged or unreadable.", len(collections) - len(sound))
        backlog = 0
        for name in sound:
            with suppress(NotFound):  # dropped just now
                backlog += self._db[name].health().merge_backlog
        yield GaugeMetricFamily("bitnear_merge_backlog", "Segments that wait for a merge.", backlog)
