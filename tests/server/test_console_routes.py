"""The console's files, and the routes that exist for it."""

import re
from xml.etree import ElementTree

import pytest

from bitnear_server.routes import drawing
from serving import ok, refusal


def test_the_console_is_served_under_a_strict_policy(http):
    page = http.get("/")
    assert page.headers["content-type"].startswith("text/html")
    assert "default-src 'none'" in page.headers["content-security-policy"]
    assert "unsafe" not in page.headers["content-security-policy"]
    refusal(http.get("/console/missing.js"), 404)


def test_every_module_that_is_imported_is_served(http):
    found, waiting = set(), {"console.js"}
    while waiting:
        found.add(name := waiting.pop())
        module = http.get(f"/console/{name}")
        assert module.headers["content-type"].startswith("text/javascript")
        waiting |= set(re.findall(r'from "\./(.*)"', module.text)) - found
    assert "api.js" in found


def test_decode_gives_the_collections_own_hex(http):
    http.service.db.create("low", 16, bit_order="little")
    assert ok(http.post("/collections/low/decode", json={"vector": {"ones": [0, 9]}})) == {"vector": "0102"}
    http.service.db.create("real", dimensions=8)
    assert "embeddings" in refusal(http.post("/collections/real/decode", json={"vector": "ff"}), 422)


def test_a_structure_has_each_bond_and_no_label_of_the_users(http):
    drawn = http.post("/structure", json={"smiles": "CC(C)CO"})
    assert drawn.headers["content-type"] == "image/svg+xml"
    classes = " ".join(node.get("class", "") for node in ElementTree.fromstring(drawn.content).iter())
    assert set(re.findall(r"bond-(\d+)", classes)) == set("0123")
    assert http.post("/structure", json={"smiles": "CC(C)CO |$<script>;;;;$|"}).text == drawn.text


@pytest.mark.parametrize(
    ("smiles", "words"),
    [
        ("", "no valid SMILES"),
        ("C1CC", "no valid SMILES"),
        ("CCO ethanol", "no valid SMILES"),
        ("CC\0O", "no valid SMILES"),
        ("C(C)(C)(C)(C)C", "no valid molecule"),
        ("C" * 151, "151 atoms"),
        ("C1CC1" * 11, "11 rings"),
        ("[CH2]" * 201, "1,005 characters"),
    ],
)
def test_what_cannot_be_drawn_is_refused(http, smiles, words):
    assert words in refusal(http.post("/structure", json={"smiles": smiles}), 422)


def test_drawing_names_the_extra_that_it_needs(http, monkeypatch):
    monkeypatch.setattr(drawing, "find_spec", lambda name: None)
    assert "bitnear[chem]" in refusal(http.post("/structure", json={"smiles": "CCO"}), 501)
