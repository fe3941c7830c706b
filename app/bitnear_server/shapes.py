"""The JSON Schemas of vectors and filters, for the clients that are generated from the OpenAPI document."""

from typing import Any

import orjson

Schema = dict[str, Any]


def reference(name: str) -> Schema:
    """Under a key of its own until `with_shapes`, since pydantic follows every `$ref` and knows none of these."""
    return {"$shape": f"#/components/schemas/{name}"}


def with_shapes(schemas: dict[str, Schema]) -> dict[str, Schema]:
    return dict(orjson.loads(orjson.dumps(schemas | _SHAPES).replace(b'"$shape"', b'"$ref"')))


def list_of(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def _only(description: str, **properties: Schema) -> Schema:
    return {"type": "object", "description": description, "properties": properties, "additionalProperties": False}


def _tagged(tag: str, content: Schema, description: str) -> Schema:
    return _only(description, **{tag: content}) | {"required": [tag]}


_TEXT = {"type": "string"}
_INTEGER = {"type": "integer"}
_BOOLEAN = {"type": "boolean"}
_NUMBER = {"type": "number"}
_HASH = {"anyOf": [_TEXT, _INTEGER]}
_ORDERED = {"anyOf": [_NUMBER, _TEXT]}
_ANYTHING: Schema = {}

_SHAPES: dict[str, Schema] = {
    "Vector": {
        "anyOf": [
            _TEXT | {"description": "The hex of the packed bytes, a string of the bits, or a SMILES."},
            list_of({"anyOf": [_NUMBER, _BOOLEAN]}) | {"description": "The bits, the packed bytes, or an embedding."},
            _INTEGER | {"description": "A 64-bit hash. JavaScript rounds any past 2**53: send those as `uint64`."},
            _tagged("ones", list_of(_INTEGER), "The positions of the set bits."),
            _tagged("base64", _TEXT, "The packed bytes."),
            _tagged("fps", _TEXT, "Hex in RDKit's bit order."),
            _tagged("int8", list_of(_INTEGER), "The packed bytes less 128, as sentence-transformers gives them."),
            _tagged("signed_bytes", list_of(_INTEGER), "The packed bytes in two's complement, as Java has them."),
            _tagged("int64", _HASH, "A signed 64-bit hash, best as a decimal string."),
            _tagged("uint64", _HASH, "An unsigned 64-bit hash, best as a decimal string."),
            _tagged("smiles", _TEXT, "A molecule."),
        ]
    },
    "Condition": _only(
        "All of these must hold. On a list, one holds if it does for any item.",
        **dict.fromkeys(("$eq", "$ne"), _ANYTHING),
        **dict.fromkeys(("$gt", "$gte", "$lt", "$lte"), _ORDERED),
        **dict.fromkeys(("$in", "$nin", "$all"), list_of(_ANYTHING)),
        **{"$exists": _BOOLEAN},
    ),
    "Filter": {
        "type": "object",
        "description": "For each field or `$id`, a value that it must equal or a condition.",
        "properties": {
            "$and": list_of(reference("Filter")),
            "$or": list_of(reference("Filter")),
            "$not": reference("Filter"),
        },
        "additionalProperties": {
            "anyOf": [
                reference("Condition"),
                _TEXT,
                _NUMBER,
                _BOOLEAN,
                {"type": "null"},
                list_of(_ANYTHING),
                {"type": "object", "additionalProperties": True},
            ]
        },
    },
}
