"""Substructures and exports of molecules, against RDKit."""

from itertools import product

import pytest
from rdkit import Chem

from bitnear import InvalidInput, LimitExceeded

CORES = ["c1ccccc1{}", "c1ccncc1{}", "C1CCNCC1{}", "c1cc[nH]c1{}", "CC(C){}", "C[C@H](N){}", "C[C@@H](N){}"]
TAILS = ["O", "OC", "C(=O)O", "C(=O)OC", "C(=O)N", "Cl", "[N+](=O)[O-]", "S(=O)(=O)N", "c1ccccc1", "C#N", "/C=C/C"]
SMILES = [core.format(link + tail) for core, link, tail in product(CORES, ["", "C", "CC"], TAILS)]


@pytest.fixture(scope="module")
def molecules(db):
    collection = db.create("molecules", fingerprint="pattern")
    collection.upsert(
        SMILES, range(len(SMILES)), [{"odd": i % 2, "note": "two\n\n$$$$\nlines"} for i in range(len(SMILES))]
    )
    return collection


@pytest.mark.parametrize(
    ("pattern", "notation"),
    [
        ("C1=CC=CC=C1", "SMILES"),
        ("C(=O)O", "SMILES"),
        ("C[C@H](N)C(=O)O", "SMILES"),
        ("c1cc[nH]c1", "SMILES"),
        ("C(=O)[OH]", "SMARTS"),
        ("c1ccncc1*", "SMARTS"),
        ("[#7]~[#8]", "SMARTS"),
        ("[NX3;!$(NC=O)]", "SMARTS"),
        ("[Cl,Br]", "SMARTS"),
        ("[Cl,$(C#N)]Cc", "SMARTS"),
        ("[Cl,O;X1,H1]c[c,n]", "SMARTS"),
        ("C[C@H](N)C(=O)[OH]", "SMARTS"),
        ("[#6]/C=C/[CH3]", "SMARTS"),
        ("[!C,N]=O", "SMARTS"),
        ("Cl.N", "SMILES"),
        ("P", "SMILES"),
    ],
)
def test_the_holders_are_those_that_rdkit_finds_one_by_one(molecules, pattern, notation, monkeypatch):
    monkeypatch.setattr("bitnear.database.substructures._TRIES_A_VARIANT", 1)
    query = (Chem.MolFromSmiles if notation == "SMILES" else Chem.MolFromSmarts)(pattern)
    expected = [
        str(i) for i, text in enumerate(SMILES) if Chem.MolFromSmiles(text).HasSubstructMatch(query, useChirality=True)
    ]
    found = molecules.substructure(pattern)
    assert [hit.id for hit in found.hits] == expected
    assert bool(expected) == (pattern != "P")
    assert f"read as {notation}" in found.plan.reason
    assert [hit.id for hit in molecules.substructure(pattern, 3, {"odd": 1}).hits] == [
        id for id in expected if int(id) % 2
    ][:3]


def test_no_variant_loses_a_triple_bond_in_an_aromatic_ring(db, name, monkeypatch):
    monkeypatch.setattr("bitnear.database.substructures._TRIES_A_VARIANT", 1)
    few = db.create(name, fingerprint="pattern")
    few.upsert(["c1ccccc#1", "CC#CC", "CC#N", "CCCC"], ["benzyne", "butyne", "nitrile", "butane"])
    assert [hit.id for hit in few.substructure("[#6,#7]#[#6]").hits] == ["benzyne", "butyne", "nitrile"]


def test_the_variants_of_a_smarts_spare_rdkit_most_molecules(molecules, monkeypatch):
    def tried():
        return int(molecules.substructure("[Cl,Br]Cc").plan.reason.split()[-1])

    monkeypatch.setattr("bitnear.database.substructures._TRIES_A_VARIANT", 1000)
    without = tried()
    monkeypatch.setattr("bitnear.database.substructures._TRIES_A_VARIANT", 1)
    assert tried() < without / 4


@pytest.mark.parametrize(
    ("pattern", "error"),
    [("C(", InvalidInput), ("", InvalidInput), ("CC CC", InvalidInput), ("C" * 2001, LimitExceeded)],
    ids=range(4),
)
def test_a_bad_pattern_is_refused(molecules, pattern, error):
    with pytest.raises(error, match="pattern"):
        molecules.substructure(pattern)


def test_a_row_that_cannot_be_confirmed_is_named(db, name):
    few = db.create(name, fingerprint="pattern")
    few.upsert(["CCO", Chem.MolFromSmiles("OCCC")], ["a", "b"])
    assert few.get("b").metadata == {"smiles": "CCCO"}
    assert [hit.id for hit in few.substructure("CO").hits] == ["a", "b"]
    few.set_metadata("a", {"smiles": "CC"})
    assert [hit.id for hit in few.substructure("CO").hits] == ["b"]
    few.set_metadata("b", {})
    with pytest.raises(InvalidInput, match="the row 'b' may hold the pattern"):
        few.substructure("CO")


@pytest.mark.parametrize("format", ["smi", "sdf", "sdf.gz"])
def test_exported_molecules_come_back(db, molecules, name, tmp_path, format):
    molecules.export_file(path := tmp_path / f"out.{format}", filter={"odd": 0})
    db.import_file(name, path, fingerprint="pattern")
    back, sent = db[name].page(limit=999).items, molecules.page(limit=999, filter={"odd": 0}).items
    assert [row[:2] for row in back] == [row[:2] for row in sent]
    assert [Chem.CanonSmiles(row.metadata["smiles"]) for row in back] == list(map(Chem.CanonSmiles, SMILES[::2]))
    if format == "sdf":
        assert [Chem.MolToSmiles(each) for each in Chem.SDMolSupplier(path)] == list(map(Chem.CanonSmiles, SMILES[::2]))
