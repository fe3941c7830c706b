"""Tables as people bring them: read right, or refused with every option that they need."""

import bz2
import csv
import gzip
import io
import json
import lzma
import random
import re
import zipfile
import zlib
from compression import zstd

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bitnear import Database, InvalidInput, LimitExceeded, inspect_file
from bitnear.formats import FINGERPRINTS, Header

SMILES = ["CCN(CC)CC", "c1ccncc1", "OC(=O)CCl", "CC(C)Oc1ccccc1", "NCCO", "[Na+].[Cl-]"]
A, B = "c3a1f0079e5d2b48", "0f1e2d3c4b5a6978"


def zipped(data, names=("rows.csv",), method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        for name in names:
            archive.writestr(name, data)
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "text", "ids", "fields"),
    [
        ("a.csv", "NCCO,x,61.1\nc1ccncc1,y,79.1\n", ["x", "y"], {"column_3": 61.1}),
        ("a.csv", "name,smiles,T1,T2,T3\nx,NCCO,0,1,1\ny,c1ccncc1,1,0,1\n", ["x", "y"], {"T1": 0, "T2": 1, "T3": 1}),
        ("a.csv", "cmpdname,IsomericSMILES,kind\nx,NCCO,EC50\ny,c1ccncc1,EC50\n", ["x", "y"], {"kind": "EC50"}),
        ("a.csv", "structure,CID,smiles_length\nNCCO,7,4\nc1ccncc1,8,8\n", ["7", "8"], {"smiles_length": 4}),
        ("a.csv", "Molecule ChEMBL ID;Assay ID;Smiles\nx;1;NCCO\ny;2;c1ccncc1\n", ["x", "y"], {"Assay ID": 1}),
        ("a.csv", "compound,structure\naspirin,NCCO\nb,c1ccncc1\n", ["aspirin", "b"], {}),
        ("a.smi", "smiles\ttype\nNCCO\tEC50\nc1ccncc1\tEC50\n", [None, None], {"type": "EC50"}),
        ("a.json", '{"image": "NCCO", "y": "c1ccncc1"}', ["image", "y"], {}),
        ("a.txt", "17\tNCCO\n4\tc1ccncc1\n", ["17", "4"], {}),
        ("a.smi", "NCCO 17\nc1ccncc1 4\n", ["17", "4"], {}),
        ("a.smi", "NCCO\nCCO\nCCN\nc1ccncc1 y z\n", [None, None, None, "y z"], {}),
        ("a.smi", "NCCO\n" * 3000 + "c1ccncc1 y\n", [None] * 3000 + ["y"], {}),
        ("a.smi", "NCCO 5.5\nc1ccncc1 6.1\n", [None, None], {"column_2": 5.5}),
        ("a.smi", "NCCO 5.5 x\nc1ccncc1 6.1 y\n", ["x", "y"], {"column_2": 5.5}),
        ("a.smi", "NCCO 1,2-x\nc1ccncc1 y z\n", ["1,2-x", "y z"], {}),
        ("a.smi", "Name,SMILES\nx,NCCO\ny,c1ccncc1\n", ["x", "y"], {}),
        ("a.json", '{"T": {"Rows": [{"CID": 7, "SMILES": "NCCO"}, {"CID": 8, "SMILES": "c1ccncc1"}]}}', ["7", "8"], {}),
    ],
    ids=lambda value: value[:60] if isinstance(value, str) else "",
)
def test_a_smiles_beats_what_only_looks_like_bits(load, name, text, ids, fields):
    found = load(name, text)
    assert (found.ids, found.header.bits, found.metadata[0]) == (ids, 2048, {"smiles": "NCCO"} | fields)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", f"{A}  x 1.jpg\n{B}  y.jpg\n"),
        ("a.txt", f"{A},100,x 1.jpg\n{B},93,y.jpg\n"),
        ("a.txt", f"100,{A},x 1.jpg\n93,{B},y.jpg\n"),
        ("a.txt", f"hash={A},quality=9,filename=x 1.jpg\nhash={B},quality=9,filename=y.jpg\n"),
        ("a.csv", f"imagePath,hash_size,pHash\nx 1.jpg,8,{A}\ny.jpg,8,{B}\n"),
        ("a.json", json.dumps({"x 1.jpg": A, "y.jpg": B})),
        ("a.json", json.dumps({"file": ["x 1.jpg", "y.jpg"], "hash": [A, B]})),
        ("a.json", json.dumps({"file": {"0": "x 1.jpg", "1": "y.jpg"}, "hash": {"0": A, "1": B}})),
        (
            "a",
            json.dumps(
                [{"path": p, "hash": list(bytes.fromhex(h))} for p, h in [("x 1.jpg", A), ("y.jpg", B)]], indent=1
            ),
        ),
    ],
)
def test_hashes_as_tools_write_them(load, name, text):
    found = load(name, text)
    assert (found.ids, found.hex) == (["x 1.jpg", "y.jpg"], [A, B])


def test_a_long_json_list_is_streamed_and_a_cut_one_refused(load):
    text = json.dumps([{"id": i, "hash": A} for i in range(60_000)])
    assert load("a.json", text).ids == list(map(str, range(60_000)))
    with pytest.raises(InvalidInput, match="item 59999"):
        load("a.json", text[:-1])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"x9.jpg,ERROR,5\nx0.jpg,{A},7\nx1.jpg,{B},8\n", "line 1: .*`header_line` 1.*`skip_invalid`"),
        (f"first,broken\nsecond,{A}\nthird,{B}\n", "line 1"),
        ('id,fp\na,"[0, 2, 0, 1]"\n', "counts"),
        ('id,hash\na,"[-61, 5]"\n', "signed_bytes"),
        ("id,hash\na,10499958131665514000\nb,1227133513142730000\n", "rounded"),
        ("id,fp\na,4P///wAIAAADAAAAoAjJBDkO\n", "ToBase64"),
        ('--x\r\nContent-Disposition: form-data; name="f"\r\n\r\nid,vector\r\n', "multipart"),
        ("id,vector\n" + "a,ab\n" + "b,zz\n" * 5, "line 3.*line 5.*5 bad rows of 6.*`skip_invalid`"),
    ],
)
def test_a_refusal_names_its_cause(load, text, message):
    with pytest.raises(InvalidInput, match=message):
        load("a.csv", text)


def test_one_refusal_names_every_option(load, tmp_path):
    text = f"zinc_id,vendor_id,fp,ecfp4\na,b,{A},{B}\n"
    with pytest.raises(InvalidInput, match=r"`vector_column`.*`id_column`.*`bit_order`"):
        load("a.csv", text, fingerprint="morgan")
    found = inspect_file(tmp_path / "a.csv")
    open = {choice.option: choice.candidates for choice in found.choices if choice.value is None}
    assert open == {"vector_column": ["fp", "ecfp4"], "id_column": ["zinc_id", "vendor_id"]}
    found = inspect_file(tmp_path / "a.csv", vector_column="fp", id_column="zinc_id")
    assert (found.problem, found.bits, found.rows) == (None, 64, [("a", A, {"vendor_id": "b", "ecfp4": B})])
    assert [column.role for column in found.columns] == ["id", "metadata", "vector", "metadata"]


def test_options_that_cannot_work_are_errors(load, tmp_path):
    with pytest.raises(InvalidInput, match="`vector_column` cannot apply to sdf"):
        load("a.sdf", "", vector_column="x")
    with pytest.raises(InvalidInput, match="every row is bad"):
        load("a.smi", "C1 a\nC2 b\n", skip_invalid=True)
    assert "is a folder" in inspect_file(tmp_path).problem


def test_the_list_of_skipped_rows_can_be_bounded(load):
    found = load("a.csv", "vector\nab\n" + "zz\n" * 50, skip_invalid=True, max_skipped=4)
    assert (len(found.skipped), found.notes) == (4, ["50 rows were skipped, of which the first 4 are listed"])


@pytest.mark.parametrize(
    ("early", "late", "values"),
    [
        ("", "2.125", [None, 2.125]),
        ("120", "007", ["120", "007"]),
        ("1.250", "0,5", [1250, 0.5]),
        ("3.10", "1E5", ["3.10", "1E5"]),
    ],
)
def test_a_field_is_read_alike_in_every_row(load, early, late, values):
    found = load("a.csv", "hash;x\n" + f"{A};{early}\n" * 70_000 + f"{B};{late}\n")
    assert [(row or {}).get("x") for row in (found.metadata[0], found.metadata[-1])] == values


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zstd.compress, zipped])
def test_every_compression_opens_and_is_bounded(load, pack):
    assert load("upload", pack(f"id,hash\na,{A}\n".encode())).hex == [A]
    with pytest.raises(LimitExceeded):
        load("upload", pack(f"{A}\n".encode() * 20_000), max_bytes=10_000)
    with pytest.raises(InvalidInput, match="damaged"):
        load("upload", pack(f"{A}\n".encode() * 20_000)[:-30])


def test_xz_files_may_be_joined_but_not_ask_for_gigabytes(load):
    packed = lzma.compress(b"ab\n")
    assert load("a.csv.xz", packed * 2).hex == ["ab", "ab"]
    header = packed[12:16] + b"\x26" + packed[17:20]  # a dictionary of 2 GiB
    with pytest.raises(InvalidInput, match="limit"):
        load("a.csv.xz", packed[:12] + header + zlib.crc32(header).to_bytes(4, "little") + packed[24:])


def test_one_long_value_in_every_row_of_parquet_is_counted_as_it_unpacks(load):
    text = pa.DictionaryArray.from_arrays([0] * 20_000, ["x" * 500_000])
    pq.write_table(pa.table({"hash": [A] * 20_000, "text": text}), file := io.BytesIO(), store_schema=False)
    with pytest.raises(LimitExceeded):
        load("a.parquet", file.getvalue(), max_bytes=50_000_000)


def test_a_zip_must_hold_one_file(load):
    with pytest.raises(InvalidInput, match="of 2 files"):
        load("a.zip", zipped("ab\n", ["a.csv", "b.csv"]))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_an_encoding_is_used_as_given(load, encoding):
    assert load("a.csv", "id,vector\né,ff\n".encode(encoding), encoding=encoding).ids == ["é"]


@pytest.mark.parametrize(
    ("policy", "rows"),
    [
        (None, [("a", "01"), ("b", "02"), ("a#2", "03"), ("a#3", "04")]),
        ("first", [("a", "01"), ("b", "02")]),
        ("last", [("b", "02"), ("a", "04")]),
    ],
)
def test_repeated_names(tmp_path, policy, rows):
    (path := tmp_path / "a.csv").write_text("name,vector\na,01\nb,02\na,03\na,04\n")
    assert [row[:2] for row in inspect_file(path, repeated_ids=policy).rows] == rows
    with Database(tmp_path / "data") as db:
        for _ in range(2):
            assert db.import_file("c", path, repeated_ids=policy, bits=8).imported == len(rows)
            assert [row[:2] for row in db["c"].page().items] == rows
        path.write_text("id,vector\na,f1\na,f2\nb,zz\n")
        with pytest.raises(InvalidInput, match=r"`repeated_ids`.*`skip_invalid`"):
            db.import_file("c", path)


@pytest.mark.parametrize(
    ("type", "name"),
    [
        ("RDKit-Morgan/1 radius=2 fpSize=2048 useFeatures=0 useChirality=0 useBondTypes=1", "morgan"),
        ("RDKit-Morgan/2 fpSize=2048 radius=3 useFeatures=0", "morgan3"),
        ("RDKit-Fingerprint/2 minPath=1 maxPath=7 fpSize=2048 nBitsPerHash=2 useHs=1", "rdkit"),
        ("RDKit-AtomPair/2 fpSize=2048 minLength=1 maxLength=30", "atom_pair"),
    ],
)
def test_chemfps_types_are_ours(load, type, name):
    ours = load("a.smi", "NCCO", fingerprint=name)
    assert load("a.smi", "NCCO", Header(2048, None, FINGERPRINTS[name]), fingerprint=type).hex == ours.hex
    assert load("a.smi", "NCCO", fingerprint=type).hex == ours.hex


def test_a_type_sets_chirality_and_length(load):
    text, type = "C[C@H](N)O\nC[C@@H](N)O\n", "RDKit-Morgan/1 radius=2 fpSize=512 useChirality="
    assert [len(set(load("a.smi", text, fingerprint=type + chiral).hex)) for chiral in "01"] == [1, 2]
    assert (
        load("a.smi", text, fingerprint="RDKit-MACCS166/2").bits[0]
        == load("a.smi", text, fingerprint="maccs").bits[0][1:]
    )


@pytest.mark.parametrize("seed", range(300))
def test_any_table_is_read_right_or_refused(load, seed):
    rng = random.Random(seed)
    count, molecules = rng.choice([2, 3, 6, 30]), rng.random() < 0.4
    vectors = [rng.choice(SMILES) if molecules else rng.randbytes(8).hex() for _ in range(count)]
    ids = [rng.choice(["img_{}.png", "V{:03}", "item, no. {}"]).format(row) for row in range(count)]
    vector_name = rng.choice(["SMILES", "canonicalSmiles"] if molecules else ["pHash", "Fingerprint", "hex"])
    columns = {vector_name: vectors, rng.choice(["id", "Name", "compound_id"]): ids}
    extras = {"pIC50": lambda: f"{rng.uniform(4, 9):.2f}", "type": lambda: "EC50", "active": lambda: rng.choice("01")}
    columns |= {name: [extras[name]() for _ in ids] for name in rng.sample(sorted(extras), rng.randrange(4))}
    if (bad := rng.randrange(count) if count > 3 and rng.random() < 0.3 else None) is not None:
        vectors[bad] = rng.choice(["ERROR", "", "C1CC" if molecules else "12ab"])
    names, headed = rng.sample(sorted(columns), len(columns)), rng.random() < 0.6
    rows = [["Saved in May"]] * (headed and rng.random() < 0.3) + [names] * headed
    above = len(rows)
    rows += zip(*map(columns.get, names), strict=True)
    style = {"delimiter": rng.choice(",;\t|"), "quoting": rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])}
    csv.writer(text := io.StringIO(), **style).writerows(rows)

    found = load("a.txt", text.getvalue(), skip_invalid=True)
    good = [row for row in range(count) if row != bad]
    assert found.ids == [ids[row] for row in good]
    assert ([row["smiles"] for row in found.metadata] if molecules else found.hex) == [vectors[row] for row in good]
    named = [
        int(line) for note in found.skipped + found.notes for line in re.findall(r"^(?:taken.*: )?line (\d+)", note)
    ]
    assert sorted(found.lines + named) == list(range(1, above + count + 1))
