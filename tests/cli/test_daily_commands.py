from pathlib import Path

import pytest

ROWS = "id,vector,kind\na,f8,x\nb,80,x\nc,e0,y\n"


@pytest.fixture
def stored(bitnear):
    Path("rows.csv").write_text(ROWS)
    Path("asked.csv").write_text("id,vector,kind\np,80,z\nq,f0,z\nr,07,z\n")
    bitnear("import rows rows.csv")
    return bitnear


@pytest.mark.parametrize("library", ["rows", "rows.csv"])
@pytest.mark.parametrize(
    ("options", "lines"),
    [
        (
            "--vector f8 --fields similarity",
            ["query_id,id,distance,similarity", "0,a,0,1", "0,c,0.4,0.6", "0,b,0.8,0.2"],
        ),
        (
            "--id b -k 1 --fields kind,none --with-vectors --measure hamming",
            ["query_id,id,distance,kind,none,vector", "b,c,2,y,,e0"],
        ),
        ("--vector f8 --group-by kind", ["query_id,id,distance", "0,a,0", "0,c,0.4"]),
        ("--vector f8 --measure hamming --mask 0f", ["query_id,id,distance", "0,a,0", "0,b,1", "0,c,1"]),
        (
            """-q asked.csv -k 1 --measure hamming --mask '["40", "80", "07"]'""",
            ["query_id,id,distance", "p,b,0", "q,a,0", "r,a,3"],
        ),
        ("-q asked.csv --any", ["query_id,id,distance", "p,b,0", "q,a,0.2", "q,c,0.25"]),
        ("-q asked.csv --count --min-similarity 0.5", ["query_id,count", "p,1", "q,2", "r,0"]),
    ],
)
def test_searches(stored, library, options, lines):
    assert stored(f"search {library} {options}").out.splitlines() == lines


def test_rows(stored):
    assert stored("""update rows a '{"seen": 1}'""").out.splitlines()[1] == 'a,f8,"{""kind"":""x"",""seen"":1}"'
    assert stored("get rows none b").out.splitlines()[1:] == ["none,,", 'b,80,"{""kind"":""x""}"']
    assert stored("add-unless-near rows asked.csv --max-distance 0.1").out.splitlines() == [
        "id,added,match,distance",
        "p,false,b,0",
        "q,true,,",
        "r,true,,",
    ]
    assert stored("""count rows --filter '{"kind": "z"}'""").out == "2\n"
    assert len(stored("""export rows --filter '{"kind": "y"}'""").out.splitlines()) == 1


def test_jobs(stored):
    assert stored("pairs rows.csv --max-distance 0.4 --fields similarity").out.splitlines()[1:] == ["a,c,0.4,0.6"]
    assert stored("diverse rows --first a --max-distance 0.5").out.splitlines()[1:] == ["a,", "b,0.8"]


def test_substructures_of_a_file(bitnear):
    Path("few.smi").write_text("Oc1ccccc1 phenol\nCOc1ccccc1 anisole\nCCO ethanol\n")
    assert bitnear("substructure few.smi c[OH]").out.splitlines() == ["id,smiles", "phenol,Oc1ccccc1"]


def test_embeddings(bitnear):
    Path("docs.jsonl").write_text(
        '{"id": "a", "vector": [1.5, 0]}\n{"id": "b", "vector": [0.5, 0.5]}\n{"id": "c", "vector": [-0.5, 0]}\n'
    )
    Path("asked.json").write_text("[[-3, 0]]")
    bitnear("create docs --dimensions 2 --precision float16")
    bitnear("import docs docs.jsonl")
    for library in "docs", "docs.jsonl":
        assert bitnear(f"search {library} --vector [2,0] -k 1").out.splitlines()[1:] == ["0,a,0"]
        assert bitnear(f"search {library} -q asked.json --fields similarity").out.splitlines()[1::2] == [
            "0,c,0,1",
            "0,a,2,-1",
        ]
        assert bitnear(f"recall {library}").out.splitlines()[-1] == "default,1"
