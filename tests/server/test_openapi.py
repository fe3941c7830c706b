"""The OpenAPI document tells the truth about every route."""

import os
import re

import jsonschema
import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from bitnear.formats.vectors import TAGGED_FORMS
from bitnear_server.api import create_api
from bitnear_server.demo import DIGIT, load_demo
from serving import drop_collections, ok, running

DOCUMENT = create_api().openapi()
OPERATIONS = {
    operation["operationId"]: (method, path, operation)
    for path, methods in DOCUMENT["paths"].items()
    for method, operation in methods.items()
}
SCHEMA = schemathesis.openapi.from_dict(DOCUMENT)
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
ANY = list(HealthCheck)
EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 20))  # for each route


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with running(tmp_path_factory.mktemp("demo"), demo=True) as http:
        yield http


def examples_of(part):
    """What /docs offers for a parameter or a body."""
    schema = part["schema"]
    if "$ref" in schema:
        schema = DOCUMENT["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
    named = [example["value"] for example in part.get("examples", {}).values()]
    return named or ([part["example"]] if "example" in part else schema.get("examples", []))


def json_example(name):
    body = OPERATIONS[name][2].get("requestBody", {}).get("content", {}).get("application/json")
    return examples_of(body)[0] if body else {}


def example_request(http, name):
    method, path, operation = OPERATIONS[name]
    request = {"params": {}}
    for parameter in operation.get("parameters", []):
        examples = examples_of(parameter)
        assert examples or not parameter.get("required"), f"{parameter['name']} has no example"
        if parameter["in"] == "path":
            path = path.replace(f"{{{parameter['name']}}}", str(examples[0]))
        elif examples:
            request["params"][parameter["name"]] = examples[0]
    if name == "restore_snapshot":  # a binary file, which the docs cannot hold
        request["content"] = http.get("/collections/digits/snapshot").content
    elif "requestBody" in operation:
        media_type, body = next(iter(operation["requestBody"]["content"].items()))
        request["json" if media_type == "application/json" else "content"] = examples_of(body)[0]
    return http.request(method, path, **request)


@pytest.mark.parametrize("name", OPERATIONS)
def test_each_route_is_described_and_its_example_succeeds_against_the_demo(demo, name):
    operation = OPERATIONS[name][2]
    assert operation["description"]

    response = example_request(demo, name)
    assert response.is_success, response.text
    documented = operation["responses"][str(response.status_code)]
    if response.status_code != 204:
        media_type = response.headers["content-type"].partition(";")[0]
        schema = documented["content"][media_type]["schema"]
        assert schema
        if media_type == "application/json":
            jsonschema.validate(response.json(), schema | {"components": DOCUMENT["components"]})


def test_no_two_routes_share_a_name():
    assert len(OPERATIONS) == sum(map(len, DOCUMENT["paths"].values()))


def test_the_demo_holds_the_digits(tmp_path):
    with running(tmp_path, demo=True) as http:
        assert ok(http.get("/collections/digits")).items() >= {"bits": 512, "count": 1797}.items()
        assert ok(http.get("/collections/digits/vectors/0")) == {"id": "0", "vector": DIGIT, "metadata": {"label": 0}}
        ok(http.delete("/collections/digits/vectors/0"))
        load_demo(http.service.db)
        assert ok(http.get("/collections/digits"))["count"] == 1796


def test_the_docs_work_offline(demo):
    page = demo.get("/docs").text
    assert "http:" not in page
    assert "https:" not in page
    files = re.findall(r'(?:src|href)="(.*?)"', page)
    assert len(files) == 3
    assert all(demo.get(file).is_success for file in files)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    with running(tmp_path_factory.mktemp("small")) as http:
        yield http


@pytest.mark.parametrize("name", OPERATIONS)
def test_generated_requests_get_no_server_error_and_no_undocumented_reply(small, name):
    """Most go to a collection and a row that exist, and many bodies keep some of their example, to get past a 404."""
    method, path, _ = OPERATIONS[name]
    operation = SCHEMA[path][method]
    labels = [{"label": row % 2} for row in range(4)]
    small.service.db.create("digits", 512).upsert([DIGIT, "0" * 512, "1" * 512, "01" * 256], range(4), labels)
    example = json_example(name)

    @settings(
        max_examples=EXAMPLES, derandomize=True, deadline=None, phases=[Phase.generate], suppress_health_check=ANY
    )
    @given(st.one_of(*map(operation.as_strategy, schemathesis.GenerationMode)), st.integers(0, 3))
    def check(case, aim):
        if aim and "name" in (case.path_parameters or {}):
            case.path_parameters |= {"name": "digits"} | ({"id": "0"} if "id" in case.path_parameters else {})
        if aim > 1 and isinstance(case.body, dict):
            case.body = example | dict(list(case.body.items())[-aim + 1 :])
        case.call_and_validate(small.url, checks=CHECKS)

    check()
    drop_collections(small.service.db)


def test_every_vector_form_has_a_type_and_no_field_a_default():
    schemas = create_api().openapi()["components"]["schemas"]
    assert {tag for form in schemas["Vector"]["anyOf"] for tag in form.get("required", ())} == {*TAGGED_FORMS, "smiles"}
    assert not [
        field for schema in schemas.values() for field in schema.get("properties", {}).values() if "default" in field
    ]
