"""The fields and options that many routes share.

These check JSON types, and convert none into another. The engine checks values, so that its messages are the same on
every interface; the ranges here are for the docs.
"""

from collections.abc import Callable, Sequence
from types import GenericAlias
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import numpy as np
from fastapi import Path
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SkipValidation,
    WithJsonSchema,
    create_model,
)

from bitnear.formats import check_unrounded
from bitnear.options import About, described, given
from bitnear_server.shapes import list_of, reference


def example(**fields: Any) -> ConfigDict:
    """The `model_config` of a body, whose example must succeed against the demo."""
    return ConfigDict(json_schema_extra={"examples": [fields]})


def named(collection: str) -> Any:
    """The annotation of a collection's name in the path, with this one as the example."""
    return Path(description="The collection.", openapi_examples={"demo": {"value": collection}})


def _many(vectors: object) -> object:
    if not isinstance(vectors, list | np.ndarray):
        raise ValueError("vectors must be a list")
    if isinstance(vectors, list):
        check_unrounded(vectors)
    return vectors


def _masks(masks: object) -> object:
    return _many(masks) if isinstance(masks, list) else _one(masks)


def _one(vector: object) -> object:
    check_unrounded([vector])
    return vector


_VECTOR = reference("Vector")

Name = Annotated[str, named("digits")]
RowId = Annotated[SkipValidation[str | int], Field(description="Any text. An integer stands for its decimal string.")]
Length = Annotated[int, Field(description="The length of a vector, from 1 to 65,536 bits.")]
ItemVector = Annotated[Any, WithJsonSchema(_VECTOR)]
"""One of many, which are checked together."""
Vector = Annotated[ItemVector, AfterValidator(_one)]
Vectors = Annotated[Any, AfterValidator(_many), WithJsonSchema(list_of(_VECTOR))]
_OWN_SHAPES: dict[Any, Any] = {
    object: Annotated[Any, AfterValidator(_masks), WithJsonSchema({"anyOf": [_VECTOR, list_of(_VECTOR)]})],
    dict[str, Any]: Annotated[dict[str, Any], WithJsonSchema(reference("Filter"))],
}
"""For the types of the options `mask` and `filter`."""


class Fields(BaseModel):
    """The base of bodies and of groups of query parameters."""

    model_config = ConfigDict(extra="forbid")

    def given(self) -> dict[str, Any]:
        return given(self.__dict__)


class Body(Fields):
    model_config = ConfigDict(strict=True)


def taking[Model: BaseModel](*groups: Any, **more: Any) -> Callable[[type[Model]], type[Model]]:
    """Give a model the engine's options as further fields: those of some groups, and single ones by name."""

    def extend(model: type[Model]) -> type[Model]:
        hints = {name: hint for group in groups for name, hint in get_type_hints(group, include_extras=True).items()}
        fields: dict[str, Any] = {
            name: _field(*found, in_query=not issubclass(model, Body))
            for name, hint in (hints | more).items()
            if (found := described(hint)) and found[1].remote and name not in model.model_fields
        }
        return create_model(model.__name__, __base__=model, __doc__=model.__doc__, **fields)

    return extend


def _field(kind: Any, about: About, in_query: bool) -> tuple[Any, Any]:
    field = Field(None, description=about.text, json_schema_extra=given(minimum=about.least, maximum=about.most))
    if get_origin(kind) is not Sequence:
        return _OWN_SHAPES.get(kind, kind) | None, field
    items: Any = GenericAlias(list, get_args(kind))
    return Annotated[items | None, BeforeValidator(_split)] if in_query else items | None, field


def _split(values: list[str] | None) -> list[str] | None:
    """A list in a query is a repeated parameter, or has commas."""
    return values and [part.strip() for value in values for part in value.split(",")]
