import csv
import io
import os
import pty
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from rdkit import DataStructs

from bitnear_server.cli import libraries
from serving import environment, running

ROWS = "id,vector,mass\na,f0,1\n=b,f8,2\nc,0f,3\n"
COMMAND = [sys.executable, "-m", "bitnear_server"]


def table(text):
    return list(csv.reader(io.StringIO(text)))


def write_fps(path, bits, prefix):
    rows = np.packbits(bits, axis=1, bitorder="little")
    lines = [f"{row.tobytes().hex()}\t{prefix}{i}\n" for i, row in enumerate(rows)]
    Path(path).write_text(f"#FPS1\n#num_bits={bits.shape[1]}\n#type=Test/1\n" + "".join(lines))
    return [DataStructs.CreateFromFPSText(line.split()[0]) for line in lines]


@pytest.fixture(params=["--data", "--url"])
def place(request, tmp_path):
    if request.param == "--data":
        yield "--data store"
    else:
        with running(tmp_path / "store", api_key="secret") as http:
            yield f"--url {http.url} --api-key secret"


def test_every_command_on_a_folder_and_on_a_server(bitnear, place):
    Path("rows.csv").write_text(ROWS + "d,zz,4\n")
    assert "line 5" in bitnear(f"import things rows.csv {place}", 1).err
    done = bitnear(f"import things rows.csv --measure hamming --skip-invalid {place}")
    assert (done.out, done.err[:15]) == ("imported 3 rows into things, skipped 1\n", "skipped line 5:")

    Path("q.jsonl").write_text('{"id": "q", "vector": "f0"}\n{"vector": "0f"}\n')
    found = bitnear(f"search things --queries q.jsonl -k 2 {place}").out
    assert found == "query_id,id,distance\nq,a,0\nq,'=b,1\n1,c,0\n1,'=b,7\n"
    found = bitnear(f"""search things --id a --filter '{{"mass": 3}}' {place}""").out
    assert table(found)[1:] == [["a", "c", "8"]]

    bitnear(f"snapshot things saved {place}")
    assert bitnear(f"restore copy saved {place}").out == "restored 3 rows into copy\n"
    assert table(bitnear(f"info {place}").out) == [
        ["name", "bits", "measure", "beta", "bit_order", "fingerprint", "count", "state", "dimensions", "precision"],
        *([name, "8", "hamming", "1", "big", "", "3", "ok", "", ""] for name in ("copy", "things")),
    ]
    bitnear(f"export copy out.npy {place}")
    assert np.load("out.npy").tolist() == [[0xF0], [0xF8], [0x0F]]
    assert bitnear(f"export copy {place}").out.startswith('{"id":"a","vector":"f0","metadata":{"mass":1}}\n')
    assert bitnear(f"info other {place}", 1).err == "error: there is no collection 'other'\n"


@pytest.mark.parametrize("most_hits", [10**6, 50])
def test_a_file_search_gives_rdkits_similarities(bitnear, monkeypatch, most_hits):
    monkeypatch.setattr(libraries, "_MOST_HITS", most_hits)
    bits = np.random.default_rng(5).random((220, 21)) < 0.7
    rows, queries = write_fps("library.fps", bits[:200], "m"), write_fps("q.fps", bits[200:], "q")
    expected = [
        (f"q{q}", f"m{row}", pytest.approx(1 - similarity))
        for q, query in enumerate(queries)
        for row, similarity in sorted(enumerate(DataStructs.BulkTanimotoSimilarity(query, rows)), key=lambda p: -p[1])
        if similarity >= 0.7
    ]
    found = table(bitnear("search library.fps --queries q.fps --min-similarity 0.7").out)
    assert [(q, id, float(distance)) for q, id, distance in found[1:]] == expected
    assert len(table(bitnear("search library.fps -q q.fps").out)) == 1 + 20 * 10
    assert sorted(path.name for path in Path().iterdir()) == ["library.fps", "q.fps"]


@pytest.mark.parametrize(
    ("query", "hits"),
    [
        ("--vector f0 -k 2", [["0", "a", "0"], ["0", "'=b", "0.2"]]),
        ("""--vector '{"ones": [0]}' --measure tversky --weights 1,0 --max-distance 0 -k 1""", [["0", "a", "0"]]),
        ("--id a -k 1", [["a", "'=b", "0.2"]]),
        ("""--queries rows.csv --filter '{"mass": 3}' --min-similarity 0.5""", [["c", "c", "0"]]),
    ],
)
def test_other_queries_of_a_file(bitnear, query, hits):
    Path("rows.csv").write_text(ROWS)
    assert table(bitnear(f"search rows.csv {query}").out)[1:] == hits


def test_molecules_need_a_known_fingerprint(bitnear):
    Path("a.smi").write_text("CCO ethanol\nc1ccccc1O phenol\n")
    assert table(bitnear("search a.smi --smiles OCC -k 1 --fingerprint rdkit").out)[1:] == [["OCC", "ethanol", "0"]]
    bitnear("import m a.smi")
    bitnear("export m m.npy")
    np.save("plain.npy", np.load("m.npy"))
    assert "--fingerprint" in bitnear("search plain.npy -q a.smi", 1).err
    for library in ("m", "m.npy", "plain.npy --fingerprint morgan --bit-order big"):
        assert [row[2] for row in table(bitnear(f"search {library} -q a.smi -k 1").out)[1:]] == ["0", "0"]


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("search missing.fps -q a.fps", 1, "missing.fps: No such file"),
        ("search a.fps -q other.fps", 1, "other.fps: the file's fingerprints are of type 'B'"),
        ("search a.fps -q a.fps --measure hamming --min-similarity 0.7", 1, "hamming"),
        ("search a.fps -q a.fps --filter '{'", 1, "filter is not valid JSON"),
        ("search a.fps -q a.fps --weights x", 1, "weights"),
        ("search a.fps", 1, "give one of"),
        ("search a.fps -q a.fps -k many", 2, "integer"),
        ("search a.fps --querys a.fps", 2, "--queries"),
        ("import things missing.csv", 1, "missing.csv: No such file"),
        ("import things 'new\nline.csv'", 1, r"new\nline.csv"),
        ("import things", 2, "FILE"),
        ("info", 1, "no data folder"),
        ("info --data a --url b", 1, "not both"),
    ],
)
def test_an_error_is_one_line_and_leaves_nothing_behind(bitnear, line, status, message):
    Path("a.fps").write_text("#type=A\nff\ta\n")
    Path("other.fps").write_text("#type=B\nff\ta\n")
    failed = bitnear(line, status)
    assert (failed.out, failed.err.count("\n"), failed.err[:7]) == ("", 1, "error: ")
    assert message in failed.err
    assert len(list(Path().iterdir())) == 2


def test_variables_stand_in_for_options_but_yield_to_them(bitnear, monkeypatch):
    Path("rows.csv").write_text(ROWS)
    monkeypatch.setenv("BITNEAR_DATA", "store")
    monkeypatch.setenv("BITNEAR_MEASURE", "dice")
    bitnear("import things rows.csv")
    monkeypatch.setenv("BITNEAR_URL", "ftp://localhost")
    assert "url must" in bitnear("info", 1).err
    assert table(bitnear("info things --data store").out)[1][2] == "dice"


def test_pipes_in_and_out_in_any_locale(tmp_path):
    (tmp_path / "rows.csv").write_text("id,vector\nZoë,f0\n", "utf-8")
    done = subprocess.run(
        [*COMMAND, "search", "rows.csv", "-q", "-"],
        input=b"#FPS1\n0f\tq\n",
        cwd=tmp_path,
        env=environment(PYTHONIOENCODING="ascii"),
        capture_output=True,
    )
    assert (done.returncode, done.stdout.decode()) == (0, "query_id,id,distance\nq,Zoë,0\n")


def test_long_work_shows_a_bar_on_a_terminal():
    code = (
        "import time; from bitnear_server.cli import output\n"
        "output._BAR_DELAY_SECONDS = 0\n"
        "with output.progress_bar('Reading [x]') as progress: progress(1, 4); time.sleep(0.2)"
    )
    ours, theirs = pty.openpty()
    with os.fdopen(ours, "rb", 0) as terminal, os.fdopen(theirs, "wb") as stderr:
        done = subprocess.run(
            [sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=stderr, env=os.environ | {"TERM": "xterm"}
        )
        shown = terminal.read(65_536).decode()
    assert (done.stdout, "Reading [x]" in shown, "25%" in shown) == (b"", True, True)


@pytest.mark.parametrize(
    ("queries", "flags"),
    [
        ("name,md5,phash\nq,0000,f0f1\n", ""),
        ("id,vector\nq,f0f1\n", ""),
        ("label,ahash,dhash\nq,0000,f0f1\n", "--query-id-column label --query-vector-column dhash"),
    ],
    ids=["like the library", "plain", "of its own kind"],
)
def test_the_librarys_options_are_offered_to_the_queries_but_not_forced(bitnear, tmp_path, queries, flags):
    (tmp_path / "library.csv").write_text("name,md5,phash\na,ffff,f0f0\nb,0000,0f0f\n")
    (tmp_path / "q.csv").write_text(queries)
    found = bitnear(
        f"search library.csv --vector-column phash --id-column name -q q.csv -k 1 --measure hamming {flags}"
    )
    assert found.out == "query_id,id,distance\nq,a,1\n"


def test_refusals_and_inspect_spell_options_as_flags(bitnear):
    Path("two.csv").write_text("id_column,phash,dhash\na,c3a1f0079e5d2b48,0f1e2d3c4b5a6978\n")
    assert "say which with --vector-column" in bitnear("import c two.csv", 1).err
    assert "--vector-column is open" in bitnear("inspect two.csv", 1).out
    assert "a  c3a1f0079e5d2b48" in bitnear("inspect two.csv --vector-column phash --id-column id_column").out
    bitnear("import c two.csv --vector-column phash")
    assert "--query-vector-column" in bitnear("search c -q two.csv", 1).err


def test_jobs_take_the_files_that_search_takes(bitnear):
    Path("twice.csv").write_text("id,vector\na,f0\na,f1\n")
    assert [row[1] for row in table(bitnear("search twice.csv --vector f0").out)[1:]] == ["a", "a#2"]
    assert table(bitnear("pairs twice.csv --max-distance 1").out)[1][:2] == ["a", "a#2"]


def test_hex_meets_molecules_only_in_a_stated_order(bitnear, place):
    Path("a.smi").write_text("NCCO a\n")
    bitnear(f"create m --fingerprint morgan --bits 64 {place}")
    bitnear(f"import m a.smi {place}")
    digits = bitnear(f"export m --format fps {place}").out.splitlines()[-1][:16]
    Path("q.csv").write_text(f"id,fp\nq,{digits}\n")
    for query in ("-q q.csv", f"--vector {digits}"):
        assert "bit-order" in bitnear(f"search m {query} {place}", 1).err
        assert table(bitnear(f"search m {query} --bit-order little {place}").out)[1][1:] == ["a", "0"]
    assert "little" in bitnear(f"configure m --bit-order little {place}").out


def test_a_snapshot_goes_through_a_pipe(bitnear):
    Path("rows.csv").write_text(ROWS)
    bitnear("import a rows.csv")
    command = [sys.executable, "-m", "bitnear_server"]
    saved = subprocess.check_output([*command, "snapshot", "a", "-"])
    assert subprocess.check_output([*command, "restore", "b", "-"], input=saved) == b"restored 3 rows into b\n"
