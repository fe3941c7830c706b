"""Files, from the drop to the report."""

import io
import re
import threading

import numpy as np
import pytest
from playwright.sync_api import expect

from browsing import MARKUP, enter, follow, ids, press
from serving import eventually

HASHES = "file,phash\na.jpg,91b7584a2265b1f5\nb.jpg,91b7584a2265b1f0\n"


@pytest.fixture
def drop(page, tmp_path):
    """Drags files from the disk onto the page, as the system would."""
    page.goto("/")
    expect(page.locator("#welcome")).to_be_visible()

    def drop(files, queued=False):
        for name, content in files.items():
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        paths = [str(tmp_path / name) for name in files]
        session, data = page.context.new_cdp_session(page), {"items": [], "files": paths, "dragOperationsMask": 1}
        for type in "dragEnter", "dragOver", "drop":
            session.send("Input.dispatchDragEvent", {"type": type, "x": 600, "y": 40, "data": data})
        if queued:
            expect(page.locator("#queue")).to_have_text(f"Then: {', '.join(files)}")
        else:
            expect_preview(page, next(iter(files)))

    return drop


def expect_preview(page, name):
    expect(page.locator("#import-title")).to_have_text(f"Import {name}")
    expect(page.locator("#preview")).not_to_be_empty()


def option(page, label):
    return page.locator("#import label", has_text=re.compile(rf"^\s*{label}")).locator("input, select")


def finish(page, words, button="Import", then="Done"):
    press(page, button)
    expect(page.locator("#report")).to_contain_text(words)
    press(page, then)


def test_hashes_are_previewed_and_keep_hamming(page, db, drop):
    drop({"My Photos.csv": HASHES})
    expect(page.locator("#preview td.id")).to_have_text(["a.jpg", "b.jpg"])
    expect(page.locator("#preview")).to_contain_text("91b7584a2265b1f0")
    assert db.names() == []
    finish(page, "Imported 2 rows into my_photos.")
    page.reload()
    expect(page.locator("td.score")).to_have_text(["2"])
    assert db["my_photos"].info().measure == "hamming"


def test_an_open_choice_is_asked_in_the_forms_own_words(page, db, drop):
    drop({"two.csv": f"file,ahash,phash,{MARKUP.replace(chr(34), '')}\na.jpg,ff00ff00,91b7584a2265b1f5,x\n"})
    expect(page.locator("#preview .error")).to_contain_text("say which with “Vector column”")
    option(page, "Vector column").select_option(label="phash")
    option(page, "Id column").select_option(label="none: number the rows")
    expect(page.locator("#preview td.id")).to_have_text(["0"])
    option(page, "Default measure").select_option("dice")
    assert page.locator("#import img").count() == 0
    finish(page, "Imported 1 row")
    assert (db["two"].get("0").vector, db["two"].info().measure) == ("91b7584a2265b1f5", "dice")


def test_an_option_that_an_error_names_comes_into_view(page, db, drop):
    drop({"old.csv": HASHES.replace("a.jpg", "été.jpg").encode("cp1252")})
    expect(page.locator("#preview .error")).to_contain_text("give its “Encoding”")
    option(page, "Encoding").fill("cp1252")
    page.keyboard.press("Enter")
    expect(page.locator("#report")).to_contain_text("Its default measure is hamming.")
    assert "été.jpg" in db["old"]


def test_a_large_file_is_previewed_by_its_start_and_imported_whole(page, db, drop):
    with page.expect_request("**/inspect*") as sent:
        drop({"large.csv": "id,vector\n" + "".join(f"{row},{'f0' * 256}\n" for row in range(6000))})
    assert int(sent.value.header_value("content-length")) <= 2**21
    expect(page.locator("#preview .error")).to_have_count(0)
    finish(page, "Imported 6,000 rows")


def test_the_next_file_gets_a_fresh_form_and_its_good_rows_are_imported(page, db, drop):
    drop({"bad.csv": "id,vector\na,f0f0\n"})
    page.get_by_text("More options").click()
    option(page, "Bits").fill("64")
    press(page, "Import")
    expect(page.locator("#import-status .error")).to_be_visible()

    drop({"library.smi": "CCO ethanol\nC1CC broken\nOc1ccccc1 phenol\n"})
    press(page, "Import the good rows")
    expect(page.locator("#skipped li")).to_contain_text(["line 2: the SMILES 'C1CC'"])
    press(page, "Done")
    expect(ids(page)).to_have_text(["phenol"])
    assert [(each.name, each.bits, each.measure) for each in db.collections()] == [("library", 2048, "jaccard")]


def test_a_file_dropped_during_an_import_waits_for_it_even_if_it_fails(page, db, drop):
    drop({"first.csv": HASHES})
    held = []
    page.route("**/import?*", lambda route: held.append(route))
    with page.expect_request("**/import?*"):
        press(page, "Import")
    drop({"second.csv": HASHES}, queued=True)
    held[0].abort()
    expect(page.locator("#import-status .error")).to_be_visible()
    page.unroute("**/import?*")

    press(page, "Skip this file")
    expect_preview(page, "second.csv")
    finish(page, "Imported 2 rows into second.")
    assert db.names() == ["second"]


def test_several_files_get_distinct_names(page, db, drop):
    files = ["trip.2023.csv", "trip.2024.csv", "фото.csv", "снимки.csv", "Été.csv"]
    names = ["trip.2023", "trip.2024", "collection", "collection-2", "ete"]
    drop(dict.fromkeys(files, HASHES))
    for file, name in zip(files, names, strict=True):
        expect_preview(page, file)
        finish(page, f"Imported 2 rows into {name}.", then="Done" if file == files[-1] else "Next file")
    assert db.names() == sorted(names)


@pytest.mark.parametrize(
    ("name", "content", "warning", "count"),
    [
        ("rows.csv", HASHES, "same ids will be replaced", 2),
        ("rows.csv", "phash\n91b7584a2265b1f5\n91b7584a2265b1f0\n", "all its rows will be added", 4),
        ("rows.jsonl", '{"id": "a", "vector": "f0f0"}\n{"id": "b", "vector": "f0f1"}\n', "will be replaced", 2),
        ("rows.jsonl", '{"vector": "f0f0"}\n{"vector": "f0f1"}\n', "all its rows will be added", 4),
    ],
    ids=["table", "table without ids", "lines", "lines without ids"],
)
def test_a_second_import_is_warned_of_truly(page, db, drop, name, content, warning, count):
    drop({name: content})
    finish(page, "Imported 2 rows into rows.")
    drop({name: content})
    expect(option(page, "Into the collection")).to_have_value("rows-2")
    option(page, "Into the collection").fill("rows")
    expect(page.locator("#import-warning")).to_contain_text(warning)
    finish(page, "Imported 2 rows into rows.")
    assert len(db["rows"]) == count


def test_an_import_shows_its_progress_and_can_be_cancelled(page, db, drop, monkeypatch):
    import_file, ended = db.import_file, threading.Event()

    def slow(*arguments, progress, **options):
        try:
            eventually(progress)  # which raises once the client has gone
            return import_file(*arguments, **options)
        finally:
            ended.set()

    monkeypatch.setattr(db, "import_file", slow)
    drop({"photos.csv": HASHES})
    press(page, "Import")
    expect(page.locator("#progress")).to_contain_text("The file is sent")
    page.locator("#import-status").get_by_role("button", name="Cancel").click()
    assert ended.wait(20)
    assert db.names() == []
    monkeypatch.undo()
    finish(page, "Imported 2 rows")


def test_embeddings_are_imported_searched_and_browsed_without_bits(page, db, drop):
    vectors, file = np.random.default_rng(0).normal(size=(400, 8)).astype(np.float32), io.BytesIO()
    np.save(file, vectors)
    drop({"docs.npy": file.getvalue()})
    expect(page.locator("#preview h3")).to_contain_text("8 dimensions")
    finish(page, "Its default measure is cosine.")

    expect(page.locator("#about")).to_have_text("400 rows × 8 dimensions")
    enter(page, "k", "3")
    enter(page, "q", str(vectors[7].tolist()))
    expect(page.locator("#reading")).to_have_text("Read as a list of 8 numbers.")
    found = db["docs"].search(vectors[7], k=3)
    expect(ids(page)).to_have_text([hit.id for hit in found.hits])
    assert ("This search is approximate" in page.inner_text("#plan")) != found.plan.exact
    follow(page, found.hits[1].id)
    expect(page.locator("#query .id")).to_have_text(found.hits[1].id)
    expect(page.locator("#tabs a:visible")).to_have_text(["Search", "Rows"])
    follow(page, "Rows")
    expect(ids(page)).to_have_count(50)
    expect(page.get_by_role("link", name="Bits")).to_have_count(0)
