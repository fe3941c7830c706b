"""The engine's results as JSON replies and as OpenAPI schemas. In both, a named tuple is an object."""

import inspect
from typing import Any

import orjson
from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema
from starlette.responses import Response

from bitnear import Hit, Pair
from bitnear_server.shapes import list_of, with_shapes

JSON = "application/json"

_REFERENCE = "#/components/schemas/{model}"
_HIT_FIELDS: dict[str, Any] = {
    "similarity": {"type": ["number", "null"], "description": Hit.similarity.__doc__},
    "vector": {"anyOf": [{"type": "string"}, list_of({"type": "number"})], "description": "Given `with_vectors`."},
    "query": {"type": "integer", "description": "In a search for any query: the number of the nearest."},
}
_DOCUMENTED: dict[type, None] = {}


def reply(result: object) -> Response:
    """The result as JSON, unchecked: the engine's types are its schema."""
    return Response(orjson.dumps(result, plain, orjson.OPT_SERIALIZE_NUMPY), media_type=JSON)


def plain(value: Any) -> object:
    if isinstance(value, Hit):
        return value._asdict()
    if isinstance(value, Pair):
        return {"left": value[0], "right": value[1], "distance": value[2], "similarity": value.similarity}
    return dict(zip(value._fields, value, strict=False)) if hasattr(value, "_fields") else value.tolist()


def documented(kind: type) -> dict[str, Any]:
    """The content of a body or a reply of this type, for the OpenAPI document."""
    _DOCUMENTED[kind] = None
    return {JSON: {"schema": {"$ref": _REFERENCE.format(model=kind.__name__)}}}


def answering(kind: type) -> dict[str, Any]:
    """The options of a route that writes this type's JSON itself."""
    return {"responses": {200: {"content": documented(kind)}}}


def documented_schemas() -> dict[str, Any]:
    """The schemas of all those types, and of their parts."""
    kinds: Any = [(kind, "validation", TypeAdapter(kind)) for kind in _DOCUMENTED]
    _, schemas = TypeAdapter.json_schemas(kinds, ref_template=_REFERENCE, schema_generator=_AsReplied)
    return with_shapes(schemas["$defs"])


class _AsReplied(GenerateJsonSchema):
    def default_schema(self, schema: Any) -> dict[str, Any]:
        """Without the default, for which generated clients would make the field a required one."""
        return self.generate_inner(schema["schema"])

    def named_tuple_schema(self, schema: Any) -> dict[str, Any]:
        kind, fields = (
            schema["cls"],
            {field["name"]: self.generate_inner(field["schema"]) for field in schema["fields"]},
        )
        required = list(kind._fields)
        if kind is Hit:
            required.append("similarity")
            fields |= _HIT_FIELDS
        said = {} if kind.__doc__.startswith(f"{kind.__name__}(") else {"description": inspect.getdoc(kind)}
        return {"type": "object", "title": kind.__name__, **said, "properties": fields, "required": required}
