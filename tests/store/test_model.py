"""Random histories against a dictionary, whose order of insertion is the write order."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

import bitnear
import naive
from naive_filters import matches

BITS = 11

vectors = st.integers(0, 2**BITS - 1).map(lambda number: f"{number << 5:04x}")
ids = st.integers(0, 90).map(str) | st.sampled_from(["", "a/b", "é", "\0", 'q"\n', " "])
orderable = st.sampled_from([0, 1, 1.0, 1.5, -3, 2**53, 2**53 + 1, "", "1", "a", "b", "é"])
values = orderable | st.sampled_from(
    [True, False, None, [], [1], [1.0], [True], {}, {"x": 1, "y": 2}, {"y": 2, "x": 1}]
)
fields = st.sampled_from("fg")
metadata = st.dictionaries(fields, values)
operators = st.fixed_dictionaries({}, optional={"$in": st.lists(values, max_size=3), "$ne": values}) | st.dictionaries(
    st.sampled_from(["$gt", "$gte", "$lt", "$lte"]), orderable, min_size=1, max_size=2
)
filters = st.recursive(
    st.dictionaries(fields, values | operators, min_size=1),
    lambda inner: (
        st.fixed_dictionaries({"$not": inner})
        | st.dictionaries(st.sampled_from(["$and", "$or"]), st.lists(inner, max_size=2), min_size=1)
    ),
    max_leaves=3,
)


def unpacked(texts):
    return np.unpackbits(np.frombuffer(bytes.fromhex("".join(texts)), np.uint8).reshape(-1, 2), 1, BITS).astype(bool)


class History(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.path = Path(self.folder.name)
        self.db = bitnear.Database(self.path / "data")
        self.collection = self.db.create("c", BITS)
        self.model = {}

    def teardown(self):
        self.db.close()
        self.folder.cleanup()

    def some_id(self, number):
        return list(self.model)[number % len(self.model)]

    @rule(items=st.lists(st.tuples(st.none() | ids, vectors, metadata), max_size=6))
    def upsert(self, items):
        given = [id for id, _, _ in items if id is not None]
        arguments = [[item[i] for item in items] for i in (1, 0, 2)]
        if len(set(given)) < len(given):
            with pytest.raises(bitnear.InvalidInput, match="twice"):
                self.collection.upsert(*arguments)
            return
        written = self.collection.upsert(*arguments)
        for (id, vector, fields), got in zip(items, written, strict=True):
            assert got not in {*self.model, *given} if id is None else got == id
            self.model.pop(got, None)
            self.model[got] = vector, fields

    @rule(count=st.integers(5, 70), first=st.integers(0, 150), pattern=st.lists(metadata, min_size=1, max_size=4))
    def upsert_many(self, count, first, pattern):
        numbers = np.random.default_rng(first).integers(2**BITS, size=count)
        self.upsert([(str(first + i), f"{n << 5:04x}", pattern[i % len(pattern)]) for i, n in enumerate(numbers)])

    @rule(chosen=st.lists(ids))
    def delete(self, chosen):
        assert self.collection.delete(chosen) == sum(self.model.pop(id, None) is not None for id in chosen)

    @rule(filter=filters)
    def delete_matching(self, filter):
        kept = {id: row for id, row in self.model.items() if not matches(row[1], filter)}
        assert self.collection.delete(filter=filter) == len(self.model) - len(kept)
        self.model = kept

    @precondition(lambda self: self.model)
    @rule(changes=st.lists(st.tuples(st.integers(0, 200), metadata), max_size=5))
    def set_metadata(self, changes):
        for number, fields in changes:
            id = self.some_id(number)
            self.model[id] = self.model[id][0], fields
            assert self.collection.set_metadata(id, fields) == (id, *self.model[id]) == self.collection.get(id)

    @rule()
    def compact(self):
        self.collection.compact()

    @rule()
    def reopen(self):
        self.db.close()
        self.db = bitnear.Database(self.path / "data")
        self.collection = self.db["c"]

    @rule()
    def restore(self):
        self.collection.snapshot(self.path / "snapshot")
        self.collection.upsert(["0000"])
        self.db.restore("c", self.path / "snapshot")

    @rule(
        vector=vectors,
        number=st.none() | st.integers(0, 200),
        k=st.integers(1, 60),
        filter=st.none() | filters,
        measure=st.sampled_from(["jaccard", "hamming", "dice"]),
    )
    def search(self, vector, number, k, filter, measure):
        own = self.some_id(number) if self.model and number is not None else None
        allowed = [id for id, row in self.model.items() if id != own and matches(row[1], filter)]
        query = unpacked([vector if own is None else self.model[own][0]])[0]
        rows, distances = naive.nearest(unpacked(self.model[id][0] for id in allowed), query, k, measure=measure)
        expected = [(allowed[row], d, self.model[allowed[row]][1]) for row, d in zip(rows, distances, strict=True)]
        found = self.collection.search(vector if own is None else None, id=own, k=k, filter=filter, measure=measure)
        assert found.hits == expected

    @rule(filter=filters, limit=st.integers(1, 30))
    def page(self, filter, limit):
        pages = [self.collection.page(None, limit, filter)]
        while pages[-1].cursor:
            pages.append(self.collection.page(pages[-1].cursor, limit, filter))
        expected = [id for id, row in self.model.items() if matches(row[1], filter)]
        assert [item.id for page in pages for item in page.items] == expected

    @invariant()
    def holds_the_model(self):
        assert len(self.collection) == len(self.model)
        found = [tuple(item) for item in self.collection.page(limit=10_000).items]
        assert repr(found) == repr([(id, *row) for id, row in self.model.items()])  # 1 is not 1.0, nor True


@pytest.mark.usefixtures("small_segments")
def test_random_histories(caplog):
    options = settings(
        max_examples=25,
        stateful_step_count=40,
        deadline=None,
        derandomize=True,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(History, settings=options)
    assert not caplog.records
