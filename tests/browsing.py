"""What the tests of the console share: its data, and a user's steps."""

import csv
import re
from decimal import ROUND_HALF_UP, Decimal

import numpy as np
from playwright.sync_api import expect

import naive

_RANDOM = np.random.default_rng(0)
LABELS = _RANDOM.integers(0, 3, 60)
VECTORS = _RANDOM.random((60, 64)) < _RANDOM.random((3, 64))[LABELS]
MARKUP = '<img src=x onerror="document.title=1">/?#%&q='
MOLECULES = {"aspirin": "CC(=O)Oc1ccccc1C(=O)O", "phenol": "Oc1ccccc1", "ethanol": "CCO", "salt": "[Na+].[Cl-]"}


def add_pets(db):
    pets = db.create("pets", 64, bit_order="little")
    pets.upsert(VECTORS, range(60), [{"kind": label} for label in LABELS.tolist()])
    return pets


def add_molecules(db, fingerprint="morgan"):
    molecules = db.create("molecules", fingerprint=fingerprint)
    molecules.upsert(list(MOLECULES.values()), list(MOLECULES))
    return molecules


def setting(page, name):
    return page.locator(f"#settings [name={name}]")


def enter(page, name, text):
    setting(page, name).fill(text)
    setting(page, name).press("Enter")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).click()


def ids(page):
    return page.locator("#output td.id")


def expect_hits(page, query, without=None, keep=lambda row, distance: True, **measure):
    """The table shows what a brute-force comparison of the pets gives. Returns the rows."""
    found = zip(*naive.nearest(VECTORS, query, **measure), strict=True)
    hits = [(row, distance) for row, distance in found if row != without and keep(row, distance)][:20]
    if measure.get("measure") == "hamming":
        scores = [f"{distance:g}" for _, distance in hits]
    else:  # a value halfway between two that are shown may go to either
        nudged = [[Decimal(1 - distance + nudge) for nudge in (-1e-9, 1e-9)] for _, distance in hits]
        rounded = [[str(each.quantize(Decimal("1e-4"), ROUND_HALF_UP)) for each in pair] for pair in nudged]
        scores = [re.compile(f"^({'|'.join(pair)})$") for pair in rounded]
    expect(page.locator("#output td.score")).to_have_text(scores)
    expect(ids(page)).to_have_text([str(row) for row, _ in hits])
    return [row for row, _ in hits]


def downloaded(page):
    with page.expect_download() as download:
        press(page, "Download CSV")
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))
