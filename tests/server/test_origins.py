import pytest

from bitnear import InvalidInput
from bitnear_server.configuration import Configuration
from serving import client, refusal, running

ASKING = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization,content-type"}


@pytest.mark.parametrize("key", [None, "secret"])
def test_only_the_listed_sites_may_call(tmp_path, key):
    with running(tmp_path, allowed_origins="https://App.example:443/, http://localhost:3000", api_key=key) as http:
        for origin, allowed in (
            ("https://app.example", True),
            ("http://localhost:3000", True),
            ("https://x.example", False),
        ):
            headers = {"Origin": origin, "Sec-Fetch-Site": "cross-site"}
            with client(http.url) as keyless:
                assert keyless.options("/collections", headers=headers | ASKING).is_success == allowed
            reply = http.get("/collections/none", headers=headers)
            assert reply.status_code == (404 if allowed or key else 403)
            assert reply.headers.get("access-control-allow-origin") == (origin if allowed else None)


def test_by_default_no_site_may(tmp_path):
    with running(tmp_path) as http:
        reply = http.options("/collections", headers={"Origin": "https://app.example"} | ASKING)
        assert "BITNEAR_ALLOWED_ORIGINS" in refusal(reply, 403)


@pytest.mark.parametrize("origins", ["*", "null", "app.example", "https://app.example/page"])
def test_what_is_no_origin_is_refused(origins, monkeypatch):
    monkeypatch.setenv("BITNEAR_ALLOWED_ORIGINS", origins)
    with pytest.raises(InvalidInput, match="BITNEAR_ALLOWED_ORIGINS"):
        Configuration.load()
