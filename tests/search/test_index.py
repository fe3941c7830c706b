"""What `Index` takes, refuses and reports."""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import naive
import samples
from bitnear import MEASURES, Index, InvalidInput, LimitExceeded, cpu_count


def bits_at(length, *positions):
    return np.array([np.isin(np.arange(length), ones) for ones in positions])


def test_two_empty_vectors_are_at_distance_zero():
    found = Index(np.array([[0], [1]], np.uint8), bits=8).search(np.zeros(1, np.uint8))
    assert found.distances.tolist() == [[0, 1]]


@pytest.mark.parametrize("name", MEASURES)
def test_constant_and_disjoint_vectors_give_finite_distances(name):
    rows = bits_at(8, [], range(8), [0, 1], [2, 3])
    betas = [1] if name == "tversky" else [0, 1]
    assert all(np.isfinite(Index(rows).search(rows, measure=name, beta=beta).distances).all() for beta in betas)


@pytest.mark.parametrize(("rows", "queries"), [(3, 1), (0, 1), (0, 100), (3, 0)])
def test_no_padding(rows, queries):
    index, batch = Index(np.ones((rows, 16), bool)), np.ones((queries, 16), bool)
    assert index.search(batch, k=6).rows.shape == (queries, rows)
    assert index.within(batch, max_distance=1).offsets.tolist() == [rows * i for i in range(queries + 1)]


@pytest.mark.parametrize("threshold", [{"min_similarity": 0.7}, {"max_distance": 0.3}, {"max_distance": 1 - 0.7}])
def test_thresholds_are_inclusive(threshold):
    assert Index(bits_at(16, range(7), range(6))).within(bits_at(16, range(10)), **threshold).rows.tolist() == [0]


def test_a_threshold_and_k_both_apply():
    index = Index(bits_at(8, [0], [0, 1], [0, 1, 2], [5]))
    assert [index.within(bits_at(8, [0]), 0.7, k=k).rows.tolist() for k in (2, 4)] == [[0, 1], [0, 1, 2]]


def test_padding_is_not_counted():
    index = Index(np.packbits(bits_at(10, [9]), axis=1), bits=10)
    found = [index.search(bits_at(10, [0, 9]), measure=name).distances.item() for name in ("jaccard", "sokal_michener")]
    assert found == [0.5, 0.1]


def test_dice_misses_no_neighbour_under_pivots():
    rows = bits_at(2, [0], [0, 1], [1])
    assert Index(rows).search(rows, 2, "dice", strategy="pivot").rows.tolist() == [[0, 1], [1, 0], [2, 1]]


def test_every_array_form_is_the_same_vector():
    rows = samples.awkward(50, 64)
    packed = np.packbits(rows, axis=1)
    hashes = packed.view(">u8").ravel().astype(np.uint64)
    read_only = np.frombuffer(packed.tobytes(), np.uint8).reshape(packed.shape)
    forms = [rows, packed, hashes, hashes.view(np.int64), hashes.tolist(), (packed - 128).view(np.int8), read_only]
    forms += [np.asfortranarray(packed), np.asfortranarray(rows), rows.tolist()]
    expected = [naive.nearest(rows, row, 3)[0] for row in rows]
    for form in forms:
        assert Index(form).search(rows, 3).rows.tolist() == expected
        assert Index(rows).search(form, 3).rows.tolist() == expected
    assert Index(rows).search(rows.astype(int), 3).rows.tolist() == expected
    assert Index(rows).search(int(hashes[7]), 3).rows.tolist() == [expected[7]]


def test_low_bit_first():
    rows = samples.awkward(30, 21)
    little = np.packbits(rows, axis=1, bitorder="little")
    index = Index(little, bits=21, bit_order="little")
    expected = [naive.nearest(rows, row, 3)[0] for row in rows]
    assert index.search(little, 3).rows.tolist() == index.search(rows, 3).rows.tolist() == expected


def test_the_callers_array_is_neither_kept_nor_locked():
    rows = np.full((3, 8), 7, np.uint8)
    index = Index(rows)
    rows[:] = 200
    assert index.search(np.full(8, 7, np.uint8)).distances.tolist() == [[0, 0, 0]]


@pytest.mark.parametrize(
    ("vectors", "options", "cause"),
    [
        (np.zeros((2, 8), np.uint8), {}, "only zeros"),
        (3 * np.eye(8, dtype=np.uint8), {"bits": 8}, "most likely counts"),
        (np.ones((2, 8)) / 2, {}, "float64 values"),
        (np.array([[0, 0], [255, 255]], np.uint8), {"bits": 10}, r"vectors\[1\] has a padding bit set"),
        (np.ones((2, 65_537), bool), {}, "from 1 to 65,536"),
        (np.ones((2, 0), bool), {}, "from 1 to 65,536"),
        (np.ones((2, 2, 2), bool), {}, "shape"),
        ([[1, 2], [3]], {}, "equally long"),
        ([[1, 256]], {"bits": 16}, "from 0 to 255"),
        (np.ones((2, 8), bool), {"bit_order": "middle"}, "bit_order must be one of big, little"),
    ],
)
def test_bad_vectors_are_named(vectors, options, cause):
    with pytest.raises(InvalidInput, match=cause):
        Index(vectors, **options)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"k": 0}, "k must be"),
        ({"k": 2.5}, "k must be"),
        ({"k": None}, "k must be"),
        ({"threads": 0}, "threads must be"),
        ({"strategy": "tree"}, "strategy must be one of auto, pivot, scan"),
        ({"queries": np.ones(3, np.uint8)}, "queries has 3 values a vector, but 16 bits take .* 2 packed bytes"),
        ({"queries": np.ones(15, bool)}, "queries has 15 values"),
    ],
)
def test_bad_searches_are_named(options, cause):
    with pytest.raises(InvalidInput, match=cause):
        Index(np.ones((2, 16), bool)).search(**{"queries": np.ones(16, bool), **options})


@pytest.mark.parametrize("queries", [1, 5, 200])
def test_too_many_hits_are_an_error_and_never_a_cut_list(queries):
    index, batch = Index(np.ones((100, 8), bool)), np.ones((queries, 8), bool)
    assert len(index.within(batch, 0, max_hits=100 * queries).rows) == 100 * queries
    with pytest.raises(LimitExceeded, match="hits"):
        index.within(batch, 0, max_hits=100 * queries - 1)


@pytest.mark.parametrize(
    ("options", "strategy", "ground"),
    [
        ({"measure": "jaccard"}, "pivot", "metric"),
        ({"measure": "russell_rao"}, "pivot", "TII"),
        ({"measure": "sokal_michener", "beta": 0.9}, "pivot", "partial metric"),
        ({"measure": "dice"}, "scan", "triangle"),
        ({"measure": "correlation", "beta": 0}, "pivot", "metric"),
        ({"measure": "dice", "strategy": "pivot"}, "pivot", "by name"),
    ],
)
def test_the_plan_says_which_and_why(options, strategy, ground):
    rows = bits_at(16, [0, 1, 2, 3], [2, 5])
    plan = Index(rows).search(rows, **options).plan
    assert plan.strategy == strategy
    assert ground in plan.reason


def test_pivots_spare_rows_and_a_scan_counts_all():
    rows = samples.awkward(40_000, 128)
    index = Index(rows)
    shares = [index.within(rows[:9], 3, measure="hamming", strategy=each).plan.scanned for each in ("pivot", "scan")]
    assert 0 < shares[0] < 0.3
    assert shares[1] == 1


@pytest.mark.parametrize("bits", [64, 2048])
def test_memory_is_near_the_packed_bytes(bits):
    rows = np.random.default_rng(0).integers(256, size=(20_000, bits // 8), dtype=np.uint8)
    assert Index(rows).nbytes <= 1.15 * rows.nbytes + 16 * len(rows)


def test_progress_can_cancel():
    def stop(done, total):
        raise TimeoutError(total)

    rows = samples.awkward(500, 32)
    with pytest.raises(TimeoutError, match="500"):
        Index(rows).search(rows, progress=stop)


def test_concurrent_callers_and_pickled_copies_agree():
    rows = samples.awkward(5000, 64)
    index = Index(rows)
    copies = [index, index, pickle.loads(pickle.dumps(index))] * 4
    with ThreadPoolExecutor(6) as callers:
        answers = list(callers.map(lambda each: each.search(rows[:300]).rows.tolist(), copies))
    assert answers == [index.search(rows[:300], threads=1).rows.tolist()] * 12


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_gets_a_pool_of_its_own():
    rows = samples.awkward(300, 64)
    index = Index(rows)
    index.search(rows, threads=2)
    child = multiprocessing.get_context("fork").Process(target=index.search, args=(rows,), kwargs={"threads": 2})
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


@pytest.mark.parametrize(("quota", "limited"), [("50000 100000", True), ("max 100000", False)])
def test_a_containers_limit_sizes_the_pool(tmp_path, quota, limited):
    (tmp_path / "cpu.max").write_text(quota)
    assert cpu_count(tmp_path) == (1 if limited else cpu_count(tmp_path / "none"))
