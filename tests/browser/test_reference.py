"""The examples of /docs, as a reader runs them."""

import re

from playwright.sync_api import expect

from bitnear_server.demo import load_demo
from browsing import press


def test_execute_succeeds_on_every_example_and_spoils_no_study(page, shared, db, tmp_path):
    load_demo(db)
    db["digits"].snapshot(snapshot := tmp_path / "digits.snapshot")
    document = shared.get("/openapi.json").json()
    operations = [operation for methods in document["paths"].values() for operation in methods.values()]
    for operation in operations:
        operation["responses"] = {}  # drawing their descriptions takes most of the time
    page.route("**/openapi.json", lambda route: route.fulfill(json=document))
    page.goto("/docs")
    blocks = page.locator(".opblock")
    expect(blocks).to_have_count(len(operations))
    for block in blocks.all():
        summary = block.locator(".opblock-summary-control")
        summary.dispatch_event("click")
        if block.get_attribute("id").endswith("restore_snapshot"):  # a binary file, which the docs cannot hold
            block.locator("[type=file]").set_input_files(snapshot)
        block.locator(".execute").dispatch_event("click")
        status = block.locator(".live-responses-table tbody .response-col_status")
        expect(status, block.get_attribute("id")).to_have_text(re.compile("^20[04]$"))
        summary.dispatch_event("click")

    page.goto("/#digits?view=measures")
    press(page, "Measure accuracy")
    expect(page.locator(".finding", has_text="Best:")).to_contain_text("1,000 rows")
