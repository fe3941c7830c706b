import numpy as np
import pytest
from rdkit import DataStructs
from rdkit.SimDivFilters import MaxMinPicker

import naive
import naive_jobs
from bitnear import Index, InvalidInput, diverse
from samples import awkward

ROWS = awkward(150, 70)
INDEX = Index(ROWS)


@pytest.mark.parametrize("measure", naive.MEASURES)
def test_picks_equal_brute_force_until_the_rows_run_out(measure):
    beta = 1 if measure == "tversky" else 0.5
    rows, gaps = naive_jobs.max_min(naive_jobs.matrix(ROWS, measure=measure, beta=beta), 200, [7, 3])
    found = diverse(INDEX, 200, first=np.array([7, 3]), measure=measure, beta=beta)
    assert found.rows.tolist() == rows
    np.testing.assert_allclose(found.distances, gaps, atol=1e-14)


@pytest.mark.parametrize(
    "start", [{"seed": 0}, {"seed": 42}, {"seed": 2**31 - 1}, {"first": [4000, 5, 77]}, {"first": [*range(99, 0, -1)]}]
)
def test_picks_equal_those_of_rdkit(start):
    rows = awkward(4500, 167)
    rows = rows[rows.any(axis=1)]
    prints = [DataStructs.CreateFromBinaryText(row.tobytes()) for row in np.packbits(rows, axis=1)]
    expected = MaxMinPicker().LazyBitVectorPick(prints, len(prints), 200, start.get("first", []), start.get("seed", 0))
    assert diverse(Index(rows), 200, **start).rows.tolist() == list(expected)


def test_no_rows_give_no_picks():
    assert diverse(Index(ROWS[:0], 70), 3).rows.tolist() == []


def test_progress_can_cancel():
    with pytest.raises(ZeroDivisionError):
        diverse(INDEX, 9, progress=lambda done, total: 1 / (done - 5))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 0}, "n must be"),
        ({"n": 1, "first": [1, 2]}, "includes the 2 rows of first"),
        ({"n": 5, "first": [1, 2, 2]}, r"first\[1\] is given 2 times"),
        ({"n": 5, "first": [150]}, "from 0 to 149"),
        ({"n": 5, "first": 3}, "first must be a list"),
        ({"n": 5, "seed": -1}, "seed must be"),
        ({"n": 5, "measure": "tversky", "weights": (1, 0)}, "must be equal"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(InvalidInput, match=message):
        diverse(INDEX, **options)
