"""Each route does its job."""

import gzip
from urllib.parse import quote

import numpy as np
import pytest

import naive
from serving import npy, ok, refusal


def ids(found):
    return [hit["id"] for hit in found["hits"]]


def test_a_collection_from_birth_to_death(http):
    made = ok(http.put("/collections/c", json={"bits": 10, "measure": "Sokal-Michener", "beta": 0.5}))
    expected = {"name": "c", "bits": 10, "measure": "sokal_michener", "beta": 0.5, "bit_order": "big", "count": 0}
    assert made.items() >= expected.items()
    assert ok(http.put("/collections/c", json={"bits": 10, "measure": "sokal_michener", "beta": 0.5})) == made
    assert "bits" in refusal(http.put("/collections/c", json={"bits": 11}), 409, "conflict")
    assert ok(http.get("/collections")) == {"collections": [made]}

    assert ok(http.patch("/collections/c", json={"beta": 0})) == made | {"beta": 0}
    assert ok(http.get("/collections/c")) == made | {"beta": 0}

    assert http.delete("/collections/c").status_code == 204
    refusal(http.get("/collections/c"), 404, "not_found")
    refusal(http.delete("/collections/c"), 404, "not_found")


AWKWARD_IDS = [
    "a/b",
    "a",
    "a\n",
    "\n",
    "/",
    "a/",
    "a//b",
    "delete",
    "a b?c#d&e",
    "%2F",
    "%",
    "ü✓😀",
    "007",
    ".",
    "..",
    "x/../y",
]


def test_any_text_is_an_id(http):
    ok(http.put("/collections/c", json={"bits": 8}))
    items = [{"id": id, "vector": f"{row:02x}"} for row, id in enumerate(AWKWARD_IDS)]
    assert ok(http.post("/collections/c/vectors", json={"items": items})) == {"ids": AWKWARD_IDS}
    for item in items:
        path = "/collections/c/vectors/" + quote(item["id"], safe="").replace(".", "%2E")
        assert ok(http.get(path)) == item | {"metadata": {}}
        assert ok(http.patch(path, json={"metadata": {"x": 1}})) == item | {"metadata": {"x": 1}}
        assert ok(http.delete(path)) == {"deleted": 1}
        refusal(http.delete(path), 404)


def test_a_slash_in_an_id_needs_no_escape(http, eight):
    ok(http.post(f"{eight}/vectors", json={"items": [{"id": "photos/search", "vector": "01"}]}))
    assert ok(http.get(f"{eight}/vectors/photos/search"))["vector"] == "01"


def test_rows_without_ids_get_new_ones(http, eight):
    written = ok(http.post(f"{eight}/vectors", json={"items": [{"vector": "01"}, {"id": 7, "vector": "02"}]}))["ids"]
    assert written[1] == "7"
    assert ok(http.get(f"{eight}/vectors/{written[0]}"))["vector"] == "01"
    assert ok(http.get(eight))["count"] == 5


def test_paging_and_deleting(http, eight):
    first = ok(http.get(f"{eight}/vectors", params={"limit": 2}))
    last = ok(http.get(f"{eight}/vectors", params={"limit": 2, "cursor": first["cursor"]}))
    assert [row["id"] for row in first["items"]] == ["a", "b"]
    assert last == {"items": [{"id": "c", "vector": "fc", "metadata": {"n": 3}}], "cursor": None}
    assert ok(http.get(f"{eight}/vectors", params={"filter": '{"n": {"$gt": 2}}'})) == last

    assert ok(http.post(f"{eight}/vectors/delete", json={"ids": ["a", "missing"]})) == {"deleted": 1}
    assert ok(http.post(f"{eight}/vectors/delete", json={"filter": {"n": 2}})) == {"deleted": 1}
    refusal(http.post(f"{eight}/vectors/delete", json={}), 422)
    assert ok(http.get(f"{eight}/vectors")) == last


@pytest.mark.parametrize("measure", naive.MEASURES)
def test_searches_equal_brute_force(http, measure):
    rows, queries = np.split(np.random.default_rng(1).random((303, 45)) < 0.3, [300])
    ok(http.put("/collections/c", json={"bits": 45}))
    ok(http.post("/collections/c/vectors", **npy(rows, ids=list(range(300)))))
    options = {"measure": measure, "beta": 0.4} | ({"weights": [0.2, 0.9]} if measure == "tversky" else {})
    forms = queries.astype(int).tolist()

    batch = ok(http.post("/collections/c/search/batch", json={"vectors": forms, "k": 7, **options}))
    for query, form, result in zip(queries, forms, batch["results"], strict=True):
        nearest, distances = naive.nearest(rows, query, 7, **options)
        found = ok(http.post("/collections/c/search", json={"vector": form, "k": 7, **options}))
        assert found["hits"] == result["hits"]
        assert ids(found) == [str(row) for row in nearest]
        assert [hit["distance"] for hit in found["hits"]] == pytest.approx(distances, abs=1e-12)
        assert found["plan"].keys() == {"strategy", "reason", "scanned", "measure", "exact"}


def test_search_options(http, eight):
    def search(**body):
        return ok(http.post(f"{eight}/search", json=body))

    assert search(vector="ff", k=1)["hits"] == [{"id": "a", "distance": 0, "similarity": 1, "metadata": {"n": 1}}]
    assert ids(search(id="a")) == ["b", "c"]
    assert ids(search(vector="ff", filter={"n": {"$ne": 1}}, k=1)) == ["b"]
    assert ids(search(vector="ff", measure="hamming", max_distance=0)) == ["a"]
    assert ids(search(vector="ff", min_similarity=0.875, k=None)) == ["a", "b"]
    assert search(vector="ff", strategy="scan")["plan"]["strategy"] == "scan"


@pytest.mark.parametrize("order", ["C", "F"])
def test_binary_bodies(http, order):
    rows = np.array([[0xF0, 1], [0xF0, 3], [0, 7]], np.uint8, order=order)
    ok(http.put("/collections/c", json={"bits": 16}))
    written = http.post("/collections/c/vectors", **npy(rows, ids=["a", 2, "c"], metadata=[{"n": 1}, None, {}]))
    assert ok(written) == {"ids": ["a", "2", "c"]}
    assert ok(http.get("/collections/c/vectors/a")) == {"id": "a", "vector": "f001", "metadata": {"n": 1}}

    found = ok(http.post("/collections/c/search/batch", params={"options": '{"k": 1}'}, **npy(rows[::-1])))
    assert [ids(result) for result in found["results"]] == [["c"], ["2"], ["a"]]
    assert ok(http.post("/collections/c/search/batch", **npy(rows[::-1], k=1))) == found
    assert len(ok(http.post("/collections/c/vectors", **npy(rows)))["ids"]) == 3


@pytest.mark.parametrize("content_type", ["application/x-www-form-urlencoded", "text/plain", None])
def test_json_need_not_say_so(http, eight, content_type):
    headers = {"Content-Type": content_type} if content_type else {}
    assert ids(ok(http.post(f"{eight}/search", content='{"id": "a", "k": 1}', headers=headers))) == ["b"]
    assert ok(http.patch(eight, content='{"measure": "dice"}', headers=headers))["measure"] == "dice"


@pytest.mark.parametrize("format", ["jsonl", "csv", "csv.gz"])
def test_export_then_import_gives_the_same_rows(http, eight, format):
    exported = http.get(f"{eight}/export", params={"format": format})
    assert exported.headers["content-disposition"] == f'attachment; filename="eight.{format}"'
    assert (
        ok(http.post("/collections/copy/import", params={"format": format}, content=exported.content))["imported"] == 3
    )
    assert ok(http.get("/collections/copy/vectors")) == ok(http.get(f"{eight}/vectors"))


def test_import_takes_its_options_and_streams(http):
    packed = gzip.compress(b"label;print\nx;0f\ny;zz\nz;f0\n")
    options = {"format": "csv", "id_column": "label", "vector_column": "print", "measure": "hamming", "bits": 8}
    assert "line 3" in refusal(http.post("/collections/c/import", params=options, content=packed), 422)
    refusal(http.get("/collections/c"), 404)

    pieces = iter([packed[:9], packed[9:]])
    imported = ok(http.post("/collections/c/import", params=options | {"skip_invalid": True}, content=pieces))
    assert (imported["imported"], len(imported["skipped"])) == (2, 1)
    assert [hit["distance"] for hit in ok(http.post("/collections/c/search", json={"id": "x"}))["hits"]] == [8]
    assert not list(http.service.scratch.iterdir())


def test_a_snapshot_restores_and_an_unsound_one_replaces_nothing(http, eight):
    snapshot = http.get(f"{eight}/snapshot").content
    assert ok(http.put("/collections/copy/snapshot", content=snapshot)) == ok(http.get(eight)) | {"name": "copy"}
    for unsound in snapshot[: len(snapshot) // 2], b"", b"not a snapshot":
        refusal(http.put("/collections/copy/snapshot", content=unsound), 422)
    assert ok(http.get("/collections/copy/vectors")) == ok(http.get(f"{eight}/vectors"))
    assert not list(http.service.scratch.iterdir())
