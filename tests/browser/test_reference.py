"""The examples of /docs, as a reader runs them."""

import re

import pytest
from playwright.sync_api import expect

from bitnear_server.api import create_api
from bitnear_server.demo import load_demo
from browsing import press

DOCUMENT = create_api().openapi()
OPERATIONS = [(path, *each) for path, methods in DOCUMENT["paths"].items() for each in methods.items()]


@pytest.fixture
def execute(page, shared, db, tmp_path):
    """Presses Execute on each operation of a section, all of which must succeed.

    The requests are as served. The other sections, the replies and the schemas are left out, being slow to draw.
    """
    load_demo(db)
    html = shared.get("/docs").text.replace('"validatorUrl"', '"defaultModelsExpandDepth": -1, "validatorUrl"')
    page.route("**/docs", lambda route: route.fulfill(body=html, content_type="text/html"))

    def execute(section):
        chosen, paths = [each for each in OPERATIONS if section in each[2]["tags"]], {}
        for path, method, operation in chosen:
            replies = {status: {"description": ""} for status in ("200", "204")}
            paths.setdefault(path, {})[method] = operation | {"responses": replies}
        page.route("**/openapi.json", lambda route: route.fulfill(json=DOCUMENT | {"paths": paths}))
        page.goto("/docs")
        for _, _, operation in chosen:
            execute_one(operation)

    def execute_one(operation):
        name = operation["operationId"]
        block = page.locator(f".opblock[id$=-{name}]")
        block.locator(".opblock-summary-control").dispatch_event("click")
        for parameter in operation.get("parameters", []):
            if parameter.get("required"):
                expect(block.locator(f"[data-param-name={parameter['name']}] input"), name).not_to_have_value("")
        if name == "restore_snapshot":  # a binary file, which the docs cannot hold
            db["digits"].snapshot(snapshot := tmp_path / "digits.snapshot")
            block.locator("[type=file]").set_input_files(snapshot)
        elif "requestBody" in operation:
            expect(block.locator("textarea"), name).not_to_have_value("")
        block.locator(".execute").click()
        status = block.locator(".live-responses-table tbody .response-col_status")
        expect(status, name).to_have_text(re.compile("^20[04]$"))
        block.locator(".opblock-summary-control").dispatch_event("click")

    return execute


@pytest.mark.parametrize("section", sorted({operation["tags"][0] for _, _, operation in OPERATIONS} - {"vectors"}))
def test_every_example_succeeds(execute, section):
    execute(section)


def test_the_examples_that_change_rows_succeed_and_keep_the_label(page, db, execute):
    execute("vectors")
    assert db["digits"].get("0").metadata == {"label": 0, "checked": True}
    page.goto("/#digits?view=measures")
    press(page, "Measure accuracy")
    expect(page.locator(".finding")).to_contain_text("1,000 rows")
