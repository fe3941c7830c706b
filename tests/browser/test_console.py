"""The console in a real Chromium, which must be on PATH. `make test-browser` runs these."""

import re
import shutil
from decimal import ROUND_HALF_UP, Decimal

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import naive
from serving import running

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
RANDOM = np.random.default_rng(0)
LABELS = RANDOM.integers(0, 3, 60)
VECTORS = RANDOM.random((60, 64)) < RANDOM.random((3, 64))[LABELS]
MARKUP = '<img src=x onerror="document.title=1">/?#%'

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    executable = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    assert executable, "these tests need Chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=QUIET)


@pytest.fixture
def page(browser):
    """A page that must throw nothing, break no policy and call no other host."""
    faults = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: re.search("Policy|Trusted", message.text) and faults.append(message.text))
        page.on("request", lambda request: "//127.0.0.1:" in request.url or faults.append(request.url))
        yield page
    assert faults == []


@pytest.fixture
def http(tmp_path):
    with running(tmp_path / "data") as http:
        pets = http.service.db.create("pets", 64, bit_order="little")
        pets.upsert(VECTORS, range(60), [{"kind": label} for label in LABELS.tolist()])
        yield http


def expect_hits(page, query, without=None, **measure):
    rows, distances = naive.nearest(VECTORS, query, **measure)
    hits = [(row, distance) for row, distance in zip(rows, distances, strict=True) if row != without][:11]
    shown = [Decimal(each).quantize(Decimal("1e-4" if each % 1 else 1), ROUND_HALF_UP) for _, each in hits]
    expect(page.locator("#hits data")).to_have_text(list(map(str, shown)))
    expect(page.locator("#hits button")).to_have_text([str(row) for row, _ in hits])
    return [row for row, _ in hits]


def test_hits_plan_and_table_follow_the_measure_and_beta(page, http):
    page.goto(http.url)
    expect(page.get_by_role("radio", name="pets 60 rows × 64 bits")).to_be_checked()
    expect_hits(page, VECTORS[0], without=0)
    expect(page.locator("#plan")).to_contain_text("pivot jaccard is a metric")

    page.locator("[name=measure]").select_option("correlation")
    page.get_by_role("slider").fill("0.3")
    expect_hits(page, VECTORS[0], without=0, measure="correlation", beta=0.3)
    expect(page.locator("#plan")).to_contain_text("scan correlation at β = 0.3 breaks the triangle inequality")
    expect(page.locator("#properties tr")).to_have_count(12)
    expect(page.locator("tr[aria-current=true]")).to_contain_text(re.compile("^correlation.*scan$"))
    page.get_by_role("slider").fill("0")
    expect(page.locator("tr[aria-current=true]")).to_contain_text(re.compile("^correlation.*pivot$"))

    page.locator("[name=measure]").select_option("tversky")
    page.get_by_label("Weights").fill("0.9, 0.1")
    expect_hits(page, VECTORS[0], without=0, measure="tversky", weights=(0.9, 0.1))


def test_the_grid_marks_shared_and_differing_bits(page, http):
    page.goto(http.url)
    nearest = VECTORS[expect_hits(page, VECTORS[0], without=0)[0]]
    pixels = page.locator("canvas").nth(1).evaluate("c => [...c.getContext('2d').getImageData(0, 0, 8, 8).data]")
    neither, row, query, both = (241, 245, 249), (56, 189, 248), (245, 158, 11), (30, 58, 95)
    expected = np.array([neither, row, query, both])[2 * VECTORS[0] + nearest]
    assert np.reshape(pixels, (64, 4))[:, :3].tolist() == expected.tolist()


def test_a_pasted_vector_in_any_form(page, http):
    page.goto(http.url)
    page.get_by_label("Query by").select_option("vector")
    pasted = page.locator("[name=vector]")
    pasted.fill(np.packbits(~VECTORS[1], bitorder="little").tobytes().hex())
    expect_hits(page, ~VECTORS[1])
    pasted.fill(f'{{"uint64": {int.from_bytes(np.packbits(VECTORS[2]))}}}')
    assert expect_hits(page, VECTORS[2])[0] == 2
    pasted.fill("abc")
    expect(page.locator("#plan.error")).to_contain_text("64")
    expect(page.locator("#results")).to_be_hidden()


def test_the_keyboard_alone(page, http):
    page.goto(http.url)
    expect_hits(page, VECTORS[0], without=0)

    def tab_to(selector):
        for _ in range(30):
            page.keyboard.press("Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"Tab never reaches {selector}")

    tab_to("[name=file]")
    tab_to("[name=measure]")
    page.keyboard.type("sok")
    tab_to("[name=beta]")
    page.keyboard.press("PageDown")
    nearest = expect_hits(page, VECTORS[0], without=0, measure="sokal_michener", beta=0.9)[0]
    tab_to("#hits button")
    page.keyboard.press("Enter")
    expect_hits(page, VECTORS[nearest], without=nearest, measure="sokal_michener", beta=0.9)


def test_the_curves(page, http):
    page.goto(http.url)
    page.get_by_role("button", name="Measure accuracy").click()
    best = http.service.db["pets"].evaluate("kind").best
    for name in ["Distances of 3,540 pairs", "Entropy of .* 3,540 pairs", "10-bit", f"Best: {best.measure}"]:
        picture = page.get_by_role("img", name=re.compile(name))
        expect(picture).to_be_visible()
        assert picture.evaluate("image => image.decode().then(() => image.naturalWidth)") > 0
    page.get_by_label("Label field").fill("colour")
    page.keyboard.press("Enter")
    expect(page.locator("#accuracy .error")).to_contain_text("label is 'colour'")


def drop(page, name, text):
    transfer = page.evaluate_handle(
        "([name, text]) => { const data = new DataTransfer(); data.items.add(new File([text], name)); return data }",
        [name, text],
    )
    page.dispatch_event("main", "drop", {"dataTransfer": transfer})
    page.get_by_role("button", name="Import").click()


def test_a_dropped_file_becomes_a_collection_whose_text_stays_text(page, tmp_path):
    with running(tmp_path) as http:
        page.goto(http.url)
        expect(page.get_by_text("There are none yet")).to_be_visible()
        drop(page, "bad.csv", "id,vector\na,f0f0\nb,f0\n")
        expect(page.locator("#import-note.error")).to_contain_text("line 3")

        quoted = MARKUP.replace('"', '""')
        drop(page, "My Hashes.csv", f'id,vector,note\na,f0f0,\n"{quoted}",f0f1,"{quoted}"\n..,f0f3,9007199254740993\n')
        expect(page.get_by_text("Imported 3 rows into my_hashes.")).to_be_visible()
        expect(page.locator("#hits button")).to_have_text([MARKUP, ".."])
        expect(page.locator("#hits li").nth(1)).to_contain_text(f"note: {MARKUP}")
        page.locator("#hits button").first.click()
        expect(page.locator("#hits b")).to_have_text(f"Query: {MARKUP}")
        assert (page.locator("#hits img").count(), page.title()) == (0, "bitnear")


def test_collections_can_be_switched(page, http):
    http.service.db.create("void", 5)
    http.service.db.create("wide", 9, "hamming").upsert(["1" * 9, "0" * 9], range(2), [{"n": 2**53 + 1}, None])
    page.goto(http.url)
    page.get_by_role("radio", name="void").check()
    expect(page.locator("#plan")).to_have_text("This collection is empty.")
    page.keyboard.press("ArrowDown")
    expect(page.locator("#hits data")).to_have_text(["9"])
    page.reload()
    expect(page.locator("#hits li").first).to_contain_text("n: 9007199254740993")


def test_it_asks_for_the_key(page, tmp_path):
    with running(tmp_path, api_key="open-sesame") as http:
        http.service.db.create("secret", 8)
        page.goto(http.url)
        page.get_by_label("API key").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.get_by_text("That key was refused.")).to_be_visible()
        assert "secret" not in page.content()
        page.get_by_label("API key").fill("open-sesame")
        page.keyboard.press("Enter")
        expect(page.get_by_role("radio", name="secret")).to_be_checked()
        page.reload()
        expect(page.get_by_role("radio", name="secret")).to_be_checked()
