from prometheus_client.parser import text_string_to_metric_families

from serving import ok, running


def scrape(http):
    families = text_string_to_metric_families(http.get("/metrics").raise_for_status().text)
    return {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}


def test_metrics_count_requests_plans_and_rows(tmp_path):
    with running(tmp_path) as http:
        http.service.db.create("c", 8).upsert(["ff", "01"])
        for measure in "jaccard", "jaccard", "dice", "unknown":
            http.post("/collections/c/search", json={"vector": "ff", "measure": measure})
        ok(http.get("/collections/c"))
        metrics = scrape(http)
    assert metrics["bitnear_requests_total", "search", "200"] == 3
    assert metrics["bitnear_requests_total", "search", "422"] == 1
    assert metrics["bitnear_requests_total", "get_collection", "200"] == 1
    assert metrics["bitnear_request_seconds_count", "search"] == 4
    assert metrics["bitnear_search_scanned_count", "pivot"] == 2
    assert metrics["bitnear_search_scanned_sum", "scan"] == 1
    assert metrics["bitnear_collection_rows", "c"] == 2
    assert metrics["bitnear_merge_backlog",] == 0


def test_labels_are_bounded(http, monkeypatch):
    monkeypatch.setattr("bitnear_server.metrics.MOST_COLLECTIONS", 1)
    for name, rows in ("small", 1), ("large", 5), ("medium", 2):
        http.service.db.create(name, 8).upsert(["ff"] * rows)
    for method, path in ("GET", "/odd"), ("PURGE", "/odd"), ("GET", "/collections/odd"), ("GET", "/docs/static/odd"):
        http.request(method, path)
    metrics = scrape(http)
    assert not [key for key in metrics if "odd" in str(key) or "PURGE" in key]
    rows = {key[1]: value for key, value in metrics.items() if key[0] == "bitnear_collection_rows"}
    assert rows == {"large": 5, "(others)": 3}
