"""Each test runs on a `Database` and on a `Client`, which must behave alike."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from bitnear import Conflict, Health, Hit, Imported, Info, InvalidInput, NotFound, Plan, Record, SearchResult

BITS = np.random.default_rng(3).random((300, 64)) < 0.4
AWKWARD_IDS = ["a/b", "..", ".", "", "delete", "a b+c", "%2F", "?x=1#y", "é☃", "a\n", "/", "//x/../y", "007", "\0"]


def nearest(rows, query, k):
    distances = (rows != query).sum(axis=1)
    return [(str(row), float(distances[row])) for row in np.argsort(distances, kind="stable")[:k]]


def pairs(hits):
    return [(hit.id, hit.distance) for hit in hits]


def test_a_collections_life(db, name):
    assert name not in db
    collection = db.create(name, bits=10, measure="Tanimoto", bit_order="little")
    assert collection
    assert (collection.name, len(collection), name in db, name in list(db)) == (name, 0, True, True)
    assert collection.configure(beta=0.5) == Info(name, 10, "jaccard", 0.5, "little", None, 0, "ok")
    assert db[name].info() in db.collections()
    with pytest.raises(Conflict):
        db.create(name, bits=11)
    db.drop(name)
    assert name not in db.names()
    for call in (lambda: db[name], lambda: db.drop(name), collection.info):
        with pytest.raises(NotFound, match=name):
            call()


def test_a_name_reaches_nothing_else(db, name):
    db.create(name, bits=8).upsert(["ff"], ids=["a"])
    for bad in (f"{name}/vectors/a", "..", "", f"{name}?"):
        assert bad not in db
        with pytest.raises(InvalidInput):
            db.create(bad, bits=8)
        with pytest.raises((InvalidInput, NotFound)):
            db.drop(bad)
    assert len(db[name]) == 1


def test_ids_of_any_text(db, name):
    collection = db.create(name, bits=8)
    vectors = [f"{i:02x}" for i in range(len(AWKWARD_IDS))]
    assert collection.upsert(vectors, ids=AWKWARD_IDS) == AWKWARD_IDS
    for id, vector in zip(AWKWARD_IDS, vectors, strict=True):
        assert collection.set_metadata(id, {"id": id}) == collection.get(id) == Record(id, vector, {"id": id})
        assert len(collection.search(id=id, k=99).hits) == len(AWKWARD_IDS) - 1
    assert collection.delete(AWKWARD_IDS[:5]) == 5
    with pytest.raises(NotFound, match="a/b"):
        collection.get("a/b")


def test_numpy_values_as_ids_and_metadata(db, name):
    collection = db.create(name, bits=8)
    ids = np.array([2**53, 2**53 + 1])
    assert collection.upsert(["00", "01"], ids, ({"n": np.int64(n)} for n in (1, 2))) == [str(id) for id in ids]
    assert collection.get(ids[1]).metadata == {"n": 2}
    assert collection.delete(filter={"n": {"$lt": 2}}) == 1


@pytest.mark.parametrize("bit_order", ["big", "little"])
@pytest.mark.parametrize(
    "form",
    [
        lambda bits, order: bits,
        lambda bits, order: np.asfortranarray(np.packbits(bits, axis=1, bitorder=order)),
        lambda bits, order: bits.astype(int),
        lambda bits, order: np.packbits(bits, axis=1).view(">u8").ravel(),
        lambda bits, order: np.packbits(bits, axis=1).view(">i8").ravel().tolist(),
        lambda bits, order: (np.packbits(bits, axis=1).astype(int) - 128).astype(np.int8),
        lambda bits, order: [row.tobytes() for row in np.packbits(bits, axis=1, bitorder=order)],
        lambda bits, order: list(bits),
        lambda bits, order: [{"ones": np.flatnonzero(row)} for row in bits],
    ],
)
def test_every_kind_of_array_means_the_same(db, name, form, bit_order):
    collection = db.create(name, bits=64, measure="hamming", bit_order=bit_order)
    vectors = form(BITS, bit_order)
    collection.upsert(vectors, ids=range(len(BITS)))
    assert collection.get(7).vector == np.packbits(BITS[7], bitorder=bit_order).tobytes().hex()
    assert pairs(collection.search(vectors[7], k=5).hits) == nearest(BITS, BITS[7], 5)
    found = collection.search_batch(vectors[:3], k=4, threads=1, progress=lambda done, total: None)
    assert [pairs(result.hits) for result in found.results] == [nearest(BITS, query, 4) for query in BITS[:3]]


def test_a_large_bool_matrix(db, name):
    bits = np.random.default_rng(4).random((600, 2045)) < 0.1
    collection = db.create(name, bits=2045, measure="hamming", bit_order="little")
    collection.upsert(bits, ids=range(600))
    assert pairs(collection.search({"ones": np.flatnonzero(bits[599])}, k=3).hits) == nearest(bits, bits[599], 3)


def test_results_are_the_librarys_types(db, name):
    collection = db.create(name, bits=10)
    collection.upsert(["1111111000", "1000000000"], ["a", "b"], [{"v": [1.5, None]}, None])
    found = collection.search("1111111111", min_similarity=0.7)
    assert (type(found), type(found.plan), type(found.hits[0])) == (SearchResult, Plan, Hit)
    assert found.hits == [Hit("a", 0.3, {"v": [1.5, None]})]
    assert pairs(collection.search(id="a", measure="tversky", weights=(0, 1), filter={"v": {"$ne": 1}}).hits) == [
        ("b", 0)
    ]


def test_paging(db, name):
    collection = db.create(name, bits=64)
    collection.upsert(BITS[:7], range(7), [{"odd": i % 2 == 1} for i in range(7)])
    first = collection.page(limit=3, filter={"odd": False})
    second = collection.page(first.cursor, 3, {"odd": False})
    assert ([record.id for record in first.items + second.items], second.cursor) == (["0", "2", "4", "6"], None)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda c: c.upsert(["ff", "f"]), r"\[1\].* must be 2 hex digits"),
        (lambda c: c.upsert(np.zeros((2, 3), np.uint8)), "3 values a vector"),
        (lambda c: c.upsert(np.full((2, 8), 0.5)), "float64"),
        (lambda c: c.upsert(["ff"], ids="a"), "ids"),
        (lambda c: c.upsert(["ff"], metadata=[{"x": float("nan")}]), "JSON"),
        (lambda c: c.search("ff", k=0), "k must be"),
        (lambda c: c.search("ff", max_distance=float("nan")), "nan|JSON"),
        (lambda c: c.search(np.zeros((2, 1), np.uint8)), "one vector"),
        (lambda c: c.search(np.array([True, False])), "8"),
        (lambda c: c.get(1.5), "id must be"),
        (lambda c: c.get("\ud800"), "Unicode"),
    ],
)
def test_bad_input_raises_the_same_error(db, name, call, message):
    collection = db.create(name, bits=8)
    with pytest.raises(InvalidInput, match=message):
        call(collection)
    assert len(collection) == 0


@pytest.mark.parametrize("format", ["csv", "tsv.gz", "jsonl", "fps.gz"])
def test_export_then_import_gives_the_same_collection(db, name, tmp_path, format):
    (tmp_path / "in.fps").write_text("#num_bits=10\n#type=Test/1\n0102\t=first\n")
    assert db.import_file(name, tmp_path / "in.fps") == Imported(1, [], [])
    metadata = [{"n": 1, "x": 1.0, "s": "1", "t": True, "z": None, "l": [{}]}] * len(AWKWARD_IDS)
    db[name].upsert(BITS[: len(AWKWARD_IDS), :10], AWKWARD_IDS, metadata)
    db[name].export_file(path := tmp_path / f"out.{format}")
    assert path.read_bytes() == b"".join(db[name].export(format))
    steps = []
    db.import_file(f"{name}-copy", path, progress=lambda *step: steps.append(step))
    assert repr(db[f"{name}-copy"].page()) == repr(db[name].page())
    assert db[f"{name}-copy"].info()[1:] == db[name].info()[1:]
    assert steps[-1] == (path.stat().st_size,) * 2


def test_molecules_are_queried_as_they_were_computed(db, name, tmp_path):
    (path := tmp_path / "a.smi").write_text("CCO ethanol\nC1 broken\nc1ccccc1O phenol\n")
    with pytest.raises(InvalidInput, match="line 2"):
        db.import_file(name, path)
    assert name not in db
    done = db.import_file(name, path, fingerprint="maccs", skip_invalid=True)
    assert (done.imported, done.skipped[0][:7], db[name].info().bits) == (2, "line 2:", 167)
    assert db[name].search({"smiles": "Oc1ccccc1"}, k=1).hits == [Hit("phenol", 0, {"smiles": "c1ccccc1O"})]


def test_snapshot_and_restore(db, name, tmp_path):
    db.create(name, bits=64, measure="dice").upsert(BITS)
    db[name].snapshot(tmp_path / "saved")
    restored = db.restore(f"{name}-copy", tmp_path / "saved")
    assert (restored.info()[1:], restored.page()) == (db[name].info()[1:], db[name].page())
    with pytest.raises(InvalidInput):
        db[name].export_file(tmp_path / "saved", "xlsx")
    with pytest.raises(FileNotFoundError, match="nowhere"):
        db[name].export_file(tmp_path / "nowhere" / "a.csv")
    assert [path.name for path in tmp_path.iterdir()] == ["saved"]


def test_threads_may_share_one(db, name):
    collection = db.create(name, bits=64, measure="hamming")
    collection.upsert(BITS, range(len(BITS)))
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda query: pairs(collection.search(query, k=2).hits), BITS[:40]))
    assert found == [nearest(BITS, query, 2) for query in BITS[:40]]


def test_compacting_gives_back_deleted_rows(db, name):
    collection = db.create(name, bits=64)
    collection.upsert(np.arange(5000, dtype=np.uint64), range(5000))
    collection.delete(range(10))
    assert collection.health() == Health(segments=1, deleted=10, merge_backlog=0)
    collection.compact()
    assert (collection.health(), len(collection)) == (Health(1, 0, 0), 4990)


@pytest.mark.parametrize(
    ("method", "arguments"),
    [
        ("search", ["ff"]),
        ("search_batch", [["ff"]]),
        ("pairs", [0]),
        ("clusters", ["butina", 0]),
        ("diverse", [1]),
        ("entropy", []),
        ("entropy_curves", []),
        ("classify", [["ff"], "label"]),
        ("evaluate", ["label"]),
        ("features", ["label"]),
    ],
)
def test_an_unknown_option_is_named(db, name, method, arguments):
    with pytest.raises(InvalidInput, match=r"^treshold is not an option"):
        getattr(db.create(name, bits=8), method)(*arguments, treshold=1)
    with pytest.raises(InvalidInput, match=r"^column is not an option.*id_column"):
        db.import_file(name, __file__, column="a")
