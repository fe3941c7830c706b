"""Queries, hits and the address."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from bitnear_server.routes import drawing
from browsing import (
    LABELS,
    MARKUP,
    MOLECULES,
    VECTORS,
    add_molecules,
    add_pets,
    downloaded,
    enter,
    expect_hits,
    follow,
    ids,
    press,
    setting,
)


def test_hits_follow_the_settings_and_their_number_is_labelled(page, db):
    add_pets(db)
    page.goto("/")
    expect_hits(page, VECTORS[0], without=0)
    expect(page.locator("th.score")).to_have_text("Similarity")
    expect(page.locator("#plan")).to_contain_text("pivot jaccard is a metric")

    enter(page, "min_similarity", "0.55")
    enter(page, "filter", f'{{"kind": {LABELS[0]}}}')
    near = expect_hits(page, VECTORS[0], 0, lambda row, distance: distance <= 0.45 and LABELS[row] == LABELS[0])
    assert 0 < len(near) < (LABELS[0] == LABELS).sum() - 1

    enter(page, "filter", "")
    setting(page, "measure").select_option("hamming")
    enter(page, "max_distance", "20")
    expect_hits(page, VECTORS[0], 0, lambda _, distance: distance <= 20, measure="hamming")
    expect(page.locator("th.score")).to_have_text("Distance in bits")


def test_settings_that_make_no_sense_are_errors(page, db):
    add_pets(db)
    page.goto("/#pets?measure=tversky&weights=0.9,0.1")
    expect_hits(page, VECTORS[0], without=0, measure="tversky", weights=(0.9, 0.1))
    for name, bad, words, good in [
        ("weights", "1,", "Weights must be two numbers", "1, 1"),
        ("min_similarity", "0,7", "must be a number, not “0,7”", ""),
        ("filter", "kind = 1", "The filter must be JSON", ""),
        ("q", "abc", "No row has this id, and it cannot be read as a vector", ""),
    ]:
        enter(page, name, bad)
        expect(page.locator("#status .error")).to_contain_text(words)
        expect(ids(page)).to_have_count(0)
        enter(page, name, good)
    expect_hits(page, VECTORS[0], without=0)


def test_the_address_holds_the_view(page, db):
    add_pets(db)
    db.create("wide", 9, "hamming").upsert(["1" * 9, "0" * 9], range(2), [{"n": 2**53 + 1}, None])
    page.goto("/")
    enter(page, "q", "7")
    setting(page, "measure").select_option("correlation")
    setting(page, "beta").fill("0.3")
    page.reload()
    expect_hits(page, VECTORS[7], without=7, measure="correlation", beta=0.3)
    expect(setting(page, "beta")).to_have_value("0.3")

    page.evaluate("history.back()")
    expect_hits(page, VECTORS[7], without=7, measure="correlation")
    page.evaluate("history.back()")
    expect_hits(page, VECTORS[7], without=7)
    expect(setting(page, "measure")).to_have_value("jaccard")

    page.evaluate("location.hash = 'wide'")
    expect(page.locator("td.score")).to_have_text(["9"])
    expect(page.locator("#query")).to_contain_text("n: 9007199254740993")
    page.evaluate("location.hash = 'gone'")
    expect(page.locator("#output")).to_have_text("There is no collection named “gone”.")


def test_one_box_takes_any_vector_and_says_how_it_read_it(page, db):
    pets = add_pets(db)
    page.goto("/")
    hashes = [int.from_bytes(np.packbits(row)) for row in VECTORS]
    large = next(row for row, value in enumerate(hashes) if value >= 2**63)
    for row, text, reading in [
        (1, pets.get("1").vector.upper(), "hex"),
        (2, "".join(map(str, VECTORS[2].astype(int))), "zeros and ones"),
        (3, str(VECTORS[3].astype(int).tolist()), "a list of bits"),
        (4, f'{{"uint64": {hashes[4]}}}', "a vector in the form “uint64”"),
        (large, str(hashes[large] - 2**64), "a vector in the form “int64”"),
        (large, f" {hashes[large]} ", "a vector in the form “uint64”"),
    ]:
        enter(page, "q", text)
        expect(page.locator("#reading")).to_have_text(f"Read as {reading}.")
        expect_hits(page, VECTORS[row])


def test_a_text_that_is_an_id_and_a_vector_can_be_either(page, db):
    db.create("bytes", 8).upsert(["0f", "f0"], ["f0", "other"])
    page.goto("/#bytes?q=f0")
    expect(page.locator("td.score")).to_have_text(["0.0000"])
    follow(page, "Read it as hex instead.")
    expect(page.locator("td.score")).to_have_text(["1.0000", "0.0000"])


def test_molecules_are_pasted_and_drawn(page, db):
    molecules = add_molecules(db)
    page.goto("/")
    for smiles in "[Cl-].[Na+]", "OC(=O)c1ccccc1O":
        enter(page, "q", smiles)
        hits = molecules.search(smiles).hits
        expect(ids(page)).to_have_text([hit.id for hit in hits])
        expect(page.locator("td.score")).to_have_text([f"{hit.similarity:.4f}" for hit in hits])
        expect(page.locator("#reading")).to_have_text("Read as a SMILES.")

    picture = page.get_by_role("img", name=f"The structure of {MOLECULES['phenol']}", exact=True)
    expect(picture).to_have_js_property("naturalWidth", 250)
    picture.click()
    expect(page.locator("#query .id")).to_have_text("phenol")


def test_without_rdkit_a_molecule_is_its_smiles(page, db, monkeypatch):
    add_molecules(db)
    monkeypatch.setattr(drawing, "find_spec", lambda name: None)
    page.goto("/#molecules?view=rows")
    expect(page.locator("tbody tr").first).to_have_text(f"needs RDKitaspirin{MOLECULES['aspirin']}")


def test_substructures(page, db):
    add_molecules(db, "pattern")
    page.goto("/")
    setting(page, "as").select_option("substructure")
    enter(page, "q", "c1ccccc1")
    expect(ids(page)).to_have_text(["aspirin", "phenol"])
    expect(page.locator("td.score")).to_have_count(0)
    enter(page, "q", "[CX4][OX2H]")
    expect(ids(page)).to_have_text(["ethanol"])
    expect(page.locator("#plan")).to_contain_text("SMARTS")


def test_the_grid_marks_the_bits_and_leads_to_a_search_in_view(page, db):
    add_pets(db)
    page.set_viewport_size({"width": 800, "height": 700})
    page.goto("/")
    hits = expect_hits(page, VECTORS[0], without=0)
    follow(page, "Bits")
    pixels = page.locator("canvas").nth(1).evaluate("c => [...c.getContext('2d').getImageData(0, 0, 8, 8).data]")
    neither, row, query, both = (241, 245, 249), (56, 189, 248), (245, 158, 11), (30, 58, 95)
    expected = np.array([neither, row, query, both])[2 * VECTORS[0] + VECTORS[hits[0]]]
    assert np.reshape(pixels, (64, 4))[:, :3].tolist() == expected.tolist()

    page.locator("canvas").last.click()
    expect(page.locator("#query .id")).to_have_text(str(hits[-1]))
    expect(page.locator("#query")).to_be_in_viewport()


def test_any_text_stays_text_in_the_page_the_address_and_the_download(page, db):
    odd = ["..", "a\nb", "a\r\nb", " ab ", "ab", MARKUP, "=1+1"]
    fields = [{MARKUP: id, "id": -5, "smiles": MARKUP, "__proto__": "x;@A1"} for id in odd]
    db.create("odd", 8, "hamming").upsert(["00"] * 8, ["first", *odd], [None, *fields])
    page.goto("/")
    expect(ids(page)).to_have_count(7)
    defused = [*odd[:-1], "'=1+1"]
    assert downloaded(page) == [
        ["id", "distance_in_bits", MARKUP, "metadata.id", "smiles", "__proto__"],
        *([id, "0", id, "-5", MARKUP, "x;@A1"] for id in defused),
    ]
    for place, id in enumerate(odd):
        ids(page).nth(place).get_by_role("link").click()
        expect(page.locator("#query .id")).to_have_js_property("textContent", id)
    page.reload()
    expect(page.locator("#query .id")).to_have_text(odd[-1])
    assert (page.locator("main img").count(), page.title()) == (0, "odd · bitnear")


def test_a_slow_service_shows_and_a_lost_one_can_be_tried_again(page, db):
    add_pets(db)
    page.goto("/")
    expect_hits(page, VECTORS[0], without=0)
    held = []
    page.route("**/search", lambda route: held.append(route))
    with page.expect_request("**/search"):
        enter(page, "q", "5")
    expect(page.locator("#status .waiting")).to_have_css("opacity", "1")
    expect(page.locator("#output")).to_have_css("opacity", "0.3")

    held[0].abort()
    expect(page.locator("#status")).to_contain_text("The service did not answer.")
    expect(ids(page)).to_have_count(0)
    page.unroute("**/search")
    page.keyboard.press("Enter")
    expect_hits(page, VECTORS[5], without=5)


def test_a_measure_can_become_the_default(page, db):
    pets = add_pets(db)
    page.goto("/#pets?measure=hamming")
    press(page, "Make this measure the default")
    expect(page).to_have_url(re.compile("#pets$"))
    expect_hits(page, VECTORS[0], without=0, measure="hamming")
    assert pets.info().measure == "hamming"


def test_the_keyboard_alone(page, db):
    add_pets(db)
    page.goto("/")
    expect_hits(page, VECTORS[0], without=0)

    def tab_to(selector):
        for _ in range(30):
            page.keyboard.press("Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"Tab never reaches {selector}")

    tab_to(".drop")
    tab_to("[name=measure]")
    page.keyboard.type("sok")
    tab_to("[name=beta]")
    page.keyboard.press("PageDown")
    nearest = expect_hits(page, VECTORS[0], without=0, measure="sokal_michener", beta=0.9)[0]
    tab_to("td.id a")
    page.keyboard.press("Enter")
    expect_hits(page, VECTORS[nearest], without=nearest, measure="sokal_michener", beta=0.9)


def test_a_drag_of_the_slider_shows_as_it_goes_and_is_one_step_back(page, db):
    add_pets(db)
    page.goto("/#pets?measure=sokal_michener")
    expect_hits(page, VECTORS[0], without=0, measure="sokal_michener")
    box = setting(page, "beta").bounding_box()
    middle = box["y"] + box["height"] / 2
    page.mouse.move(box["x"] + box["width"] - 5, middle)
    page.mouse.down()
    for x in box["x"] + box["width"] / 2, box["x"]:
        page.mouse.move(x, middle)
        beta = float(setting(page, "beta").input_value())
        expect_hits(page, VECTORS[0], without=0, measure="sokal_michener", beta=beta)
    page.mouse.up()
    assert beta == 0
    page.evaluate("history.back()")
    expect_hits(page, VECTORS[0], without=0, measure="sokal_michener")
