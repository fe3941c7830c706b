"""What holds for every format: round trips, gzip, limits and progress."""

import csv
import gzip
import io
import tracemalloc

import numpy as np
import pytest

from bitnear import Database, InvalidInput, LimitExceeded
from bitnear.formats import WRITE_FORMATS, Batch, Header, export_format, read_file, write_file

IDS = ["007", "", " a ", "=1+1", "'=1", "'", "-5", "a,b;c", 'q"q', "t\tb", "l\nf", "c\rr", "#x", "é/☃", "id", "\u2028"]
METADATA = [
    {"n": 1, "x": 1.0, "s": "1", "t": True, "z": None, "deep": {"l": [1, "\n"]}, "id": "=A1"},
    None,
    {"a": []},
    {"": ""},
]


def exported(format, header, vectors, ids=None, metadata=None):
    return b"".join(write_file(format, header, len(vectors), [Batch(vectors, ids, metadata)]))


def random_rows(count, bits):
    return np.packbits(np.random.default_rng(bits).random((count, bits)) < 0.5, axis=1)


@pytest.mark.parametrize("format", [each for each in WRITE_FORMATS if each[:3] not in ("smi", "sdf")])
@pytest.mark.parametrize(
    "header", [Header(64, "big"), Header(2, "little"), Header(1, "big"), Header(166, "little", "MACCS/1 a=é&b")]
)
def test_export_then_import_gives_the_same(load, format, header):
    vectors = random_rows(len(IDS), header.bits)
    found = load(f"out.{format}", exported(format, header, vectors, IDS, METADATA * 4))
    assert found.hex == [row.tobytes().hex() for row in vectors]
    assert found.header == (header._replace(bit_order="little") if format.startswith("fps") else header)
    if not format.startswith("npy"):
        assert found.ids == IDS
        assert repr(found.metadata) == repr(METADATA * 4)


@pytest.mark.parametrize("format", ["npy", "fps", "csv", "jsonl"])
@pytest.mark.parametrize("digits", ["0001", "0000", "123456789012345678", "1111111111111111111111"])
def test_vectors_that_look_like_another_form_come_back(load, format, digits):
    vectors = np.frombuffer(bytes.fromhex(digits), np.uint8)[None]
    assert load(f"out.{format}", exported(format, Header(4 * len(digits), "big"), vectors, ["a"])).hex == [digits]


@pytest.mark.parametrize("format", ["npy", "fps", "csv", "jsonl"])
def test_an_export_converts_into_the_other_bit_order(load, format):
    vectors = random_rows(3, 10)
    found = load(f"out.{format}", exported(format, Header(10, "little"), vectors, list("abc")), Header(10, "big"))
    assert found.hex == [row.tobytes().hex() for row in vectors]
    assert found.header == Header(10, "big")
    assert found.notes == ["converted the file's bit order, little, to big"]


@pytest.mark.parametrize("format", ["npy", "fps", "csv", "jsonl"])
def test_an_empty_export_reads_as_empty(load, format):
    header = Header(10, "big")
    assert load(f"out.{format}", exported(format, header, random_rows(0, 10)), header).hex == []


def test_exports_suit_other_programs():
    vectors = random_rows(len(IDS), 10)
    assert np.array_equal(np.load(io.BytesIO(exported("npy", Header(10, "big", "x"), vectors))), vectors)
    text = exported("csv", Header(10, "big"), vectors, IDS, METADATA * 4).decode()
    rows = list(csv.DictReader(io.StringIO(text, newline="")))
    assert [row["vector"] for row in rows] == [row.tobytes().hex() for row in vectors]
    assert not any(cell.startswith("=") for row in rows for cell in row.values())
    plain = exported("jsonl", Header(8, "big"), np.array([[0xAB]], np.uint8), ["a"], [{"n": 1}])
    assert plain == b'{"id":"a","vector":"ab","metadata":{"n":1}}\n'


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_joined_exports_must_be_of_one_kind(load, format):
    first, second = (exported(format, Header(10, order), random_rows(1, 10), [order]) for order in ("big", "little"))
    assert load(f"out.{format}", first + first).ids == ["big", "big"]
    with pytest.raises(InvalidInput, match="another export"):
        load(f"out.{format}", first + second)


@pytest.mark.parametrize("format", ["npy", "fps", "csv", "jsonl"])
def test_memory_is_bounded_and_progress_reaches_the_end(tmp_path, format):
    vectors = np.full((64, 8192), 0xAB, np.uint8)
    batches = 160 if format == "npy" else 60
    path = tmp_path / f"large.{format}"
    with path.open("wb") as file:
        file.writelines(write_file(format, Header(65_536, "big"), 64 * batches, [Batch(vectors, ["a"] * 64)] * batches))
    steps = []
    tracemalloc.start()
    try:
        with read_file(path, {}, progress=lambda *step: steps.append(step)) as reader:
            assert sum(len(batch.vectors) for batch in reader) == 64 * batches
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 2
    finally:
        tracemalloc.stop()
    assert steps == sorted(steps)
    assert steps[-1] == (path.stat().st_size,) * 2


def test_the_size_limit_applies_after_gunzip(load):
    with pytest.raises(LimitExceeded, match="10,000 bytes"):
        load("bomb.fps.gz", gzip.compress(b"ff\ta\n" * 100_000), max_bytes=10_000)


def test_an_endless_line_is_refused(load):
    with pytest.raises(LimitExceeded, match="line 2 is longer"):
        load("long.csv.gz", gzip.compress(b"vector\n" + b"f" * 20_000_000, 1))


@pytest.mark.parametrize("format", ["npy", "fps", "csv", "jsonl"])
def test_a_cut_gzip_is_refused(load, format):
    content = exported(f"{format}.gz", Header(64, "big"), random_rows(9, 64), list("abcdefghi"))
    with pytest.raises(InvalidInput, match="cut short"):
        load(f"cut.{format}.gz", content[:-4])


def test_the_format_comes_from_the_option_the_name_or_the_start(load):
    assert load("upload", gzip.compress(b"ab\n"), format="CSV").hex == ["ab"]
    assert load("UP.FPS", "01\ta\n").hex == ["80"]
    assert load("upload", "#FPS1\n01\ta\n").hex == ["80"]
    assert load("upload.txt", "ab\n").hex == ["ab"]
    with pytest.raises(InvalidInput, match=r"format`? must be one of"):
        load("upload", "ab\n", format="xlsx")
    assert [export_format("a.b.CSV.gz", None), export_format("a.gz", "fps")] == ["csv.gz", "fps.gz"]
    with pytest.raises(InvalidInput, match=r"format`? must be one of"):
        export_format("a.sdf", "xlsx")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_are_named(load, encoding):
    with pytest.raises(InvalidInput, match=f"line {2 if encoding == 'cp1252' else 1} is not UTF-8"):
        load("a.csv", "id,vector\né,ff\n".encode(encoding))


def test_unknown_options_are_refused(tmp_path):
    (tmp_path / "a.csv").write_text("ab\n")
    for options in ({"vector_form": "octal"}, {"fingerprint": "ecfp"}):
        with pytest.raises(InvalidInput, match="must be one of"), read_file(tmp_path / "a.csv", options):
            pass


def test_an_integer_id_of_any_size_stays_as_written(load):
    assert load("rows.jsonl", f'{{"id": {10**30 + 1}, "vector": "ff00"}}').ids == [str(10**30 + 1)]


@pytest.mark.parametrize("value", [10**30 + 1, "NaN", "1e999", '"\\ud800"', "[" * 5000 + "]" * 5000], ids=range(5))
def test_metadata_that_cannot_be_kept_exactly_is_refused_by_line(tmp_path, value):
    path = tmp_path / "rows.jsonl"
    path.write_text(f'{{"vector": "ff00"}}\n{{"vector": "ff01", "metadata": {{"n": {value}}}}}\n')
    with Database(tmp_path / "data") as db, pytest.raises(InvalidInput, match="line 2"):
        db.import_file("rows", path)


def test_an_id_that_is_no_text_is_refused_by_line(load):
    with pytest.raises(InvalidInput, match=r"line 2: .* lone surrogate"):
        load("rows.jsonl", '{"id": "a", "vector": "ff00"}\n{"id": "\\ud800", "vector": "ff01"}\n')
