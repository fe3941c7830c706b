"""Rows, groups and studies, deleting, and keys."""

import re

import numpy as np
from playwright.sync_api import expect

from browsing import LABELS, add_molecules, add_pets, downloaded, enter, follow, ids, press, setting
from serving import running


def test_rows_come_in_pages_and_through_a_filter(page, db):
    add_pets(db)
    page.goto("/")
    follow(page, "Rows")
    expect(ids(page)).to_have_text([str(row) for row in range(50)])
    follow(page, "Next page")
    expect(ids(page)).to_have_text([str(row) for row in range(50, 60)])
    enter(page, "filter", '{"kind": 1}')
    rows = np.flatnonzero(LABELS == 1)
    expect(ids(page)).to_have_text([str(row) for row in rows])
    expect(page.locator("#output h3")).to_have_text(f"{len(rows)} rows within the filter")


def test_rows_that_come_later_appear(page, db):
    page.goto("/")
    expect(page.get_by_text("Bring a file")).to_be_visible()
    late = db.create("late", 8)
    expect(page.locator("#output")).to_contain_text("no rows yet")
    late.upsert(["ff", "fe"], ["a", "b"])
    expect(ids(page)).to_have_text(["b"])


def test_near_duplicates_and_clusters(page, db):
    chain = ["1" * ones + "0" * (16 - ones) for ones in range(7)]
    names = ["x", "y", "alone", *"abcdefg"]
    db.create("photos", 16, "hamming").upsert(["ffff", "fffe", "00ff", *chain], names)
    page.goto("/#photos?view=groups")
    expect(page.locator("#output")).to_contain_text("Say how near")
    enter(page, "max_distance", "1")
    expect(page.locator("#output h3")).to_have_text("2 groups, with 9 of 10 rows")
    expect(page.locator("h4")).to_have_text(["Group 1: 7 rows", "Group 2: 2 rows"])
    expect(ids(page)).to_have_count(7)
    press(page, "More rows")
    expect(ids(page)).to_have_count(9)
    assert sorted(line[:2] for line in downloaded(page)[1:]) == [
        *(["1", id] for id in "abcdefg"),
        ["2", "x"],
        ["2", "y"],
    ]

    setting(page, "method").select_option("butina")
    sizes = np.bincount([member.cluster for member in db["photos"].clusters("butina", 1)])
    largest = sorted(sizes[sizes > 1], reverse=True)
    expect(page.locator("h4")).to_have_text([f"Group {number}: {size} rows" for number, size in enumerate(largest, 1)])


def test_the_studies_are_told_in_words_and_legible_on_a_phone(page, db):
    pets = add_pets(db)
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto("/#pets?view=measures&measure=correlation&beta=0.3")
    press(page, "Measure accuracy")
    best = pets.evaluate("kind").best
    for words in ["Distances of 3,540 pairs", "Entropy of .* 3,540 pairs", "10-bit", f"Best: {best.measure}"]:
        picture = page.get_by_role("img", name=re.compile(words))
        expect(picture).not_to_have_js_property("naturalWidth", 0)
        assert picture.bounding_box()["width"] > 550
    expect(page.locator(".finding")).to_contain_text(f"Best: {best.measure}")
    expect(page.locator("tbody tr")).to_have_count(12)
    expect(page.locator("tr[aria-current=true]")).to_contain_text(re.compile("^correlation.*scan$"))
    expect(page.locator("#output")).to_contain_text("S11 are set in both vectors")
    expect(page.locator("#output")).to_contain_text(f"λ = {pets.properties().max_ones}")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_long_values_are_whole_and_fit_a_phone(page, db):
    long = "holidays/" + "x" * 200
    add_molecules(db).upsert(["CCN"], [long], [{long: long}])
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto("/#molecules?q=CCN")
    expect(ids(page).first).to_have_text(long)
    assert page.evaluate(
        "[...document.querySelectorAll('html, .scroll, td')].every(e => e.scrollWidth <= e.clientWidth)"
    )


def test_deleting_asks_first(page, db):
    add_pets(db)
    db.create("void", 8)
    page.goto("/#pets")
    press(page, "Delete…")
    press(page, "Keep it")
    press(page, "Delete…")
    expect(page.get_by_role("dialog")).to_contain_text("Delete pets (60 rows × 64 bits)?")
    assert "pets" in db
    press(page, "Delete for good")
    expect(page.locator("#name")).to_have_text("void")
    assert db.names() == ["void"]


def test_a_wrong_or_read_only_key_can_be_changed(page, tmp_path):
    def give(key):
        page.get_by_label("API key").fill(key)
        page.keyboard.press("Enter")

    file = tmp_path / "more.csv"
    file.write_text("id,vector\n" + "".join(f"{row},{'f0' * 256}\n" for row in range(8000)))
    with running(tmp_path / "data", api_key="may-write", read_key="may-read") as http:
        http.service.db.create("secret", 8)
        page.goto(http.url)
        give("wrong")
        expect(page.get_by_text("That key was refused.")).to_be_visible()
        assert "secret" not in page.content()
        press(page, "Not now")
        press(page, "Enter another key")
        give("may-read")
        expect(page.locator("#name")).to_have_text("secret")
        page.reload()
        expect(page.get_by_role("button", name="Change the key")).to_be_visible()

        page.locator("#files").set_input_files(file)
        expect(page.locator("#preview td.id")).to_have_count(5)
        press(page, "Import")
        expect(page.locator("#import-status")).to_contain_text("this key may only read")
        press(page, "Enter another key")
        give("may-write")
        expect(page.locator("#report")).to_contain_text("Imported 8,000 rows into more.")
        page.goto("about:blank")
