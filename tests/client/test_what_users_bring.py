"""The arrays, objects and frames of other libraries mean the same to an `Index`, a `Database` and a `Client`."""

from datetime import UTC, datetime

import imagehash
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from rdkit import Chem, DataStructs
from rdkit.Chem import rdFingerprintGenerator
from scipy import sparse

from bitnear import Conflict, Index, InvalidInput, LimitExceeded, inspect_file
from bitnear_client import Client

SMILES = ["NCCO", "c1ccncc1", "CC(C)Oc1ccccc1"]
MOLECULES = [Chem.MolFromSmiles(smiles) for smiles in SMILES]
FINGERPRINTS = [rdFingerprintGenerator.GetMorganGenerator(2, fpSize=256).GetFingerprint(each) for each in MOLECULES]
BITS = np.array([list(each) for each in FINGERPRINTS], bool)
PACKED = np.packbits(BITS, axis=1)
HEX = [row.tobytes().hex() for row in PACKED]
FORMS = {
    **{kind: BITS.astype(kind) for kind in ("int8", "uint8", "int64", "float32")},
    "signs": np.where(BITS, 1, -1).astype(np.int8),
    "lists": BITS.astype(float).tolist(),
    "hex": HEX,
    "sparse": sparse.csr_matrix(BITS.astype(int)),
    "words": PACKED.view(">u8").astype(np.uint64),
    "bit vectors": FINGERPRINTS,
    "image hashes": [imagehash.ImageHash(row.reshape(16, 16)) for row in BITS],
    "pandas": pd.Series(FINGERPRINTS),
    "pandas of arrays": pd.Series(list(BITS.astype(np.int8))),
    "polars": pl.Series(HEX),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_the_same_vectors(db, name, form):
    vectors, collection = FORMS[form], db.create(name, 256)
    collection.upsert(vectors, range(3))
    assert [row.vector for row in collection.page().items] == HEX
    assert collection.search(vectors[1], k=1).hits[0][:2] == ("1", 0)
    index = Index(vectors)
    assert (index.bits, index.search(BITS, 1).distances.sum(), index.search(vectors[1], 1).rows.item()) == (256, 0, 1)


def test_counts_are_refused(db, name):
    counts = BITS * np.arange(256) % 5
    for values in (counts, counts.astype(np.int8), counts.astype(float), counts.tolist(), sparse.csr_matrix(counts)):
        for call in (Index, db.create(name, 256).upsert):
            with pytest.raises(InvalidInput, match="counts"):
                call(values)
    with pytest.raises(InvalidInput, match="not of a length"):
        Index(384)


@pytest.mark.parametrize("count", [1, 7, 8, 9, 64])
def test_how_many_hashes_there_are_changes_nothing(db, name, count):
    assert len(db.create(name, 64).upsert(list(range(1, count + 1)))) == len(Index(list(range(1, count + 1)))) == count


def test_a_fingerprint_takes_molecules_and_no_bytes_until_their_order_is_stated(db, name):
    collection, theirs = db.create(name, 256, fingerprint="morgan"), DataStructs.BitVectToFPSText(FINGERPRINTS[0])
    collection.upsert([SMILES[0], MOLECULES[1], FINGERPRINTS[2]], range(3))
    assert [row.vector for row in collection.page().items] == HEX
    for search in (collection.search, Index(MOLECULES, 256).search):
        for packed in (theirs, PACKED[0], PACKED[0].tobytes()):
            with pytest.raises(InvalidInput, match="bit_order"):
                search(packed)
    assert collection.configure(bit_order="little").bit_order == "little"
    assert collection.search(theirs, k=1).hits == collection.search("OCCN", k=1).hits == [("0", 0, {"smiles": "NCCO"})]
    with pytest.raises(Conflict):
        collection.configure(bit_order="big")
    with pytest.raises(Conflict):
        db.create(name, 256, fingerprint="rdkit")


def test_tverskys_weights_are_not_beta(db, name):
    for call in (lambda **more: db.create(name, 8).search("ff", **more), lambda **more: db.create("t", 8, **more)):
        with pytest.raises(InvalidInput, match="weights"):
            call(measure="tversky", beta=0.1)


def test_a_short_list_cannot_stand_for_gigabytes(db, name):
    with pytest.raises(LimitExceeded, match=r"max_decoded_bytes|max_work_memory"):
        db.create(name, 65_536).upsert([{"ones": []}] * 40_000)


def test_a_hash_that_javascript_has_rounded_is_refused(http, name):
    exact, rounded = 10499958131665514997, 10499958131665514000
    with Client(http.url, "secret") as client:
        client.create(name, 64).upsert([exact, rounded])
    for value, status in (exact, 200), (str(rounded), 200), (rounded, 422):
        assert http.post(f"/collections/{name}/search", json={"vector": {"uint64": value}}).status_code == status


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("vectors", [HEX, [row.tobytes() for row in PACKED], BITS.astype(int).tolist()], ids=range(3))
def test_frames(db, name, make, vectors):
    noon = datetime(2024, 5, 1, 12, tzinfo=UTC)
    frame = make({"name": ["a", "b", "a"], "fp": vectors, "mass": [1.5, float("nan"), 3.0], "at": [noon] * 3})
    assert db.import_table(name, frame).imported == 3
    rows = db[name].page().items
    assert [row[:2] for row in rows] == list(zip(["a", "b", "a#2"], HEX, strict=True))
    assert [row.metadata for row in rows[:2]] == [{"mass": 1.5, "at": noon.isoformat()}, {"at": noon.isoformat()}]


@pytest.mark.parametrize("column", [{"ROMol": MOLECULES}, {"fp": FINGERPRINTS}, {"x": list(PACKED)}], ids=range(3))
def test_a_frame_of_objects(db, name, column):
    frame = pd.DataFrame(column | {"mixed": [1, "x", {"a": [2]}]}, pd.Index(["a", "b", "c"], name="id"))
    db.import_table(name, frame, bits=256)
    assert [(id, vector, row["mixed"]) for id, vector, row in db[name].page().items] == list(
        zip("abc", HEX, [1, "x", {"a": [2]}], strict=True)
    )


def test_a_server_inspects_as_the_library_does(http, tmp_path):
    (path := tmp_path / "a.smi").write_text("NCCO a\nC1 b\nCCCl a\n")
    with Client(http.url, "secret") as client:
        found = client.inspect_file(path)
    assert found == inspect_file(path)
    assert ([row.id for row in found.rows], len(found.skipped)) == (["a", "a#2"], 1)
