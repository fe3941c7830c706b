"""The same rows in a collection on Ray and in one on this machine."""

from local_ray import settle
from samples import with_queries

BITS = 250
ROWS, QUERIES = with_queries(16_300, BITS, queries=40)


class Twins:
    def __init__(self, db, local_db):
        self.db = db
        self.sharded, self.local = db.create("c", BITS), local_db.create("c", BITS)
        for part in (slice(16_000), slice(16_000, None)):
            numbers = range(len(ROWS))[part]
            self.both("upsert", ROWS[part], numbers, [{"n": n, "third": n % 3} for n in numbers])
        self.settle()

    def both(self, method, *arguments, **options):
        """What a method gives, which must be the same on both."""
        ours, local = (getattr(each, method)(*arguments, **options) for each in (self.sharded, self.local))
        if hasattr(ours, "plan"):
            assert ours.plan.strategy == local.plan.strategy
            ours, local = next(iter(ours)), next(iter(local))
        assert ours == local
        return ours

    def settle(self, nodes=2):
        return settle(self.db, nodes)
