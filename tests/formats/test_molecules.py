import gzip
import io
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import ANY

import pytest
from rdkit import Chem
from rdkit.Chem import MACCSkeys, rdFingerprintGenerator, rdMolDescriptors

from bitnear import InvalidInput, MissingExtra
from bitnear.formats import FINGERPRINTS, Header, decode_vector

SMILES = ["CCO", "c1ccccc1O", "CC(=O)Oc1ccccc1C(=O)O"]
ORACLES = {
    "morgan": rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=2048).GetFingerprint,
    "morgan3": rdFingerprintGenerator.GetMorganGenerator(radius=3, fpSize=2048).GetFingerprint,
    "rdkit": Chem.RDKFingerprint,
    "fcfp": lambda molecule: rdMolDescriptors.GetMorganFingerprintAsBitVect(molecule, 2, useFeatures=True),
    "atom_pair": rdMolDescriptors.GetHashedAtomPairFingerprintAsBitVect,
    "torsion": rdMolDescriptors.GetHashedTopologicalTorsionFingerprintAsBitVect,
    "pattern": Chem.PatternFingerprint,
    "maccs": MACCSkeys.GenMACCSKeys,
}


def expected(smiles=SMILES, fingerprint="morgan"):
    return [ORACLES[fingerprint](Chem.MolFromSmiles(text)).ToBitString() for text in smiles]


def sd_file():
    text = io.StringIO()
    with Chem.SDWriter(text) as writer:
        for i, smiles in enumerate(SMILES):
            molecule = Chem.MolFromSmiles(smiles)
            for name, value in {"_Name": ["first", "", "007"][i], "Code": f"0{i}", "mass": "4.5", "n": "a\nb"}.items():
                molecule.SetProp(name, value)
            writer.write(molecule)
    return text.getvalue()


@pytest.mark.parametrize("fingerprint", FINGERPRINTS)
def test_rows_and_queries_are_rdkits_fingerprints(load, fingerprint):
    found = load("a.smi", "\n".join(SMILES), fingerprint=fingerprint)
    assert found.bits == expected(SMILES, fingerprint)
    bits, bit_order, recorded, _ = found.header
    assert decode_vector({"smiles": "OCC"}, bits, bit_order, fingerprint=recorded).hex() == found.hex[0]
    assert load("more.smi", "OCC", found.header).hex == found.hex[:1]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.smi", "CCO ethyl alcohol\n\nc1ccccc1O   007\n"),
        ("a.smi", "\ufeff# two of them\r\nSMILES Name\r\nCCO\tethyl alcohol\r\nc1ccccc1O\t007"),
        ("a.csv", "Name;SMILES\nethyl alcohol;CCO\n007;c1ccccc1O\n"),
        ("a.jsonl", '{"id": "ethyl alcohol", "smiles": "CCO"}\n{"id": "007", "vector": "x", "smiles": "c1ccccc1O"}'),
    ],
)
def test_molecules_in_text_files(load, name, text):
    found = load(name, text, vector_form="smiles" if name == "a.jsonl" else None)
    assert (found.ids, found.bits) == (["ethyl alcohol", "007"], expected()[:2])
    assert found.header == Header(2048, None, FINGERPRINTS["morgan"])


def test_further_columns_and_the_smiles_are_metadata(load):
    found = load("a.smi", "smiles code mass\nCCO |$;;x$| a 46.07\n")
    assert (found.ids, found.metadata) == (["a"], [{"smiles": "CCO |$;;x$|", "mass": 46.07}])
    assert load("a.csv", "id,smiles\na,CCO\n").metadata == [{"smiles": "CCO"}]


@pytest.mark.parametrize(
    "change",
    [str, lambda text: text.replace("\n", "\r\n"), lambda text: text.replace("$$$$\n", "$$$$\n\n"), lambda t: t[:-6]],
)
def test_sd_fields_become_metadata(load, change):
    found = load("a.sdf.gz", gzip.compress(change(sd_file()).encode()))
    assert (found.ids, found.bits) == (["first", None, "007"], expected())
    assert found.metadata == [{"smiles": ANY, "Code": f"0{i}", "mass": 4.5, "n": "a\nb"} for i in range(3)]
    assert expected([row["smiles"] for row in found.metadata]) == expected()


def test_an_sd_field_can_be_the_id(load):
    found = load("a.sdf", sd_file(), id_column="code")
    assert (found.ids, found.metadata[0]) == (
        ["00", "01", "02"],
        {"smiles": "CCO", "title": "first", "mass": 4.5, "n": "a\nb"},
    )
    with pytest.raises(InvalidInput, match=r"`id_column` is 'cas'.*'Code'"):
        load("a.sdf", sd_file(), id_column="cas")


def test_a_field_named_id_stands_in_for_a_missing_title(load):
    assert load("a.sdf", sd_file().replace("<Code>", "<ID>")).ids == ["first", "01", "007"]


def test_a_bad_molecule_is_named_or_skipped_and_reported(load, capfd):
    text = "CCO a\nC1CC b\nCN(C)(C)(C)C c\nCCé d\n"
    with pytest.raises(InvalidInput, match="line 2: the SMILES 'C1CC'"):
        load("a.smi", text)
    found = load("a.smi", text, skip_invalid=True)
    assert (found.ids, len(found.skipped)) == (["a"], 3)
    assert "valence" in found.skipped[1]
    line = sd_file().splitlines().index("007") + 1
    with pytest.raises(InvalidInput, match=f"line {line}: the molfile"):
        load("a.sdf", sd_file().replace(" 13 13 ", " 14 13 "))
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("smiles", ["", "C C", "CC\0O", "C1", 5])
def test_a_bad_query_is_refused(smiles):
    with pytest.raises(InvalidInput, match="vector"):
        decode_vector({"smiles": smiles}, 2048, "big", fingerprint=FINGERPRINTS["morgan"])


def test_molecules_never_meet_fingerprints_of_another_kind(load):
    with pytest.raises(InvalidInput, match="does not compute"):
        load("a.smi", "CCO", Header(1021, "little", "OpenBabel-FP2/1"))
    with pytest.raises(InvalidInput, match="but the vectors are of type"):
        load("a.smi", "CCO", Header(2048, "big", FINGERPRINTS["morgan"]), fingerprint="rdkit")
    with pytest.raises(InvalidInput, match="167 bits"):
        load("a.smi", "CCO", Header(166), fingerprint="maccs")


def test_without_rdkit_the_error_says_what_to_install(load, monkeypatch):
    monkeypatch.setitem(sys.modules, "rdkit", None)
    with pytest.raises(MissingExtra, match=r"bitnear\[chem\]"):
        load("a.smi", "CCO")


def test_workers_keep_the_order_when_started_from_a_thread(load):
    lines = [f"{SMILES[i % 3]} {i}" for i in range(1700)]
    lines[1234] = "C1 bad"
    with ThreadPoolExecutor() as pool:
        found = pool.submit(load, "a.smi", "\n".join(lines), skip_invalid=True).result()
    rows = expected()
    assert found.bits == [rows[i % 3] for i in range(1700) if i != 1234]
    assert found.ids == [str(i) for i in range(1700) if i != 1234]
    assert found.skipped[0].startswith("line 1235:")


def test_a_script_needs_no_main_guard_and_leaves_no_worker(tmp_path):
    (tmp_path / "a.smi").write_text("CCO\n" * 700 + "C1\n" + "CCO\n" * 1000)
    (tmp_path / "script.py").write_text(
        "import os, bitnear.formats\n"
        "print('once')\n"
        "try:\n"
        "    with bitnear.formats.read_file('a.smi', {}) as reader: list(reader)\n"
        "except ValueError as error: print(str(error)[:8])\n"
        "try: os.wait()\n"
        "except ChildProcessError: print('none')\n"
    )
    run = subprocess.run([sys.executable, "-W", "error", "script.py"], cwd=tmp_path, capture_output=True, text=True)
    assert (run.stdout, run.stderr) == ("once\nline 701\nnone\n", "")
