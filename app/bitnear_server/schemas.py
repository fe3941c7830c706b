"""The fields and options that many routes share.

These check JSON types, and convert none into another. The engine checks values, so that its messages are the same on
every interface; the ranges here are for the docs.
"""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

import numpy as np
from fastapi import Path
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, SkipValidation, WithJsonSchema

from bitnear import MEASURES


def example(**fields: Any) -> ConfigDict:
    """The `model_config` of a body, whose example must succeed against the demo."""
    return ConfigDict(json_schema_extra={"examples": [fields]})


def named(collection: str) -> Any:
    """The annotation of a collection's name in the path, with this one as the example."""
    return Path(description="The collection.", openapi_examples={"demo": {"value": collection}})


def choice(description: str, choices: Iterable[str]) -> Any:
    """The annotation of a string that is one of these."""
    return Field(description=f"{description} One of {', '.join(f'`{name}`' for name in choices)}.")


def _many(vectors: object) -> object:
    if not isinstance(vectors, list | np.ndarray):
        raise ValueError("vectors must be a list")
    return vectors


def _ranging(description: str, least: float, most: float | None = None) -> Any:
    bounds = {"minimum": least} if most is None else {"minimum": least, "maximum": most}
    return Field(description=description, json_schema_extra={**bounds})


_VECTOR = {
    "description": "The hex of the packed bytes; a string or list of the bits; a list of the packed bytes; or an "
    "object with one of the keys `ones`, `base64`, `fps`, `int8`, `int64`, `uint64` and `smiles`.",
    "anyOf": [{"type": "string"}, {"type": "array", "items": {"type": ["integer", "boolean"]}}, {"type": "object"}],
}

Name = Annotated[str, named("digits")]
Id = Annotated[SkipValidation[str | int], Field(description="Any text. An integer stands for its decimal string.")]
Vector = Annotated[Any, WithJsonSchema(_VECTOR)]
Vectors = Annotated[Any, AfterValidator(_many), WithJsonSchema({"type": "array", "items": _VECTOR})]
Metadata = Annotated[dict[str, Any], Field(description="Any JSON object.")]
Bits = Annotated[int, _ranging("The length of a vector.", 1, 65_536)]
BitOrder = Annotated[
    Literal["big", "little"], Field(description="Which bit of a packed byte comes first: `big` is the high one.")
]
MeasureName = Annotated[str, choice("Letter case, `-` and `_` do not matter.", MEASURES)]
Beta = Annotated[float, _ranging("The weight of the bits that neither vector has.", 0, 1)]
K = Annotated[int, _ranging("How many neighbours.", 1)]
Filter = Annotated[
    dict[str, Any],
    Field(
        description='`{"field": value}` or `{"field": {"$in" | "$ne" | "$gt" | "$gte" | "$lt" | "$lte": …}}` on the '
        "metadata, combined with `$and`, `$or` and `$not`."
    ),
]


class Options(BaseModel):
    """The base of bodies and of groups of query parameters."""

    model_config = ConfigDict(extra="forbid")

    def given(self) -> dict[str, Any]:
        """The fields that are not null, as keyword arguments: the defaults are the engine's."""
        return {name: value for name, value in self.__dict__.items() if value is not None}


class Body(Options):
    model_config = ConfigDict(strict=True)


class MeasureOptions(Body):
    """Where these are left out, the collection's own apply."""

    measure: MeasureName | None = None
    beta: Beta | None = None
    weights: Annotated[list[float], Field(description="Tversky's, of the query's own bits and the row's.")] | None = (
        None
    )


class RowOptions(MeasureOptions):
    filter: Filter | None = None
    strategy: Literal["auto", "pivot", "scan"] | None = None


class ThresholdOptions(RowOptions):
    max_distance: Annotated[float, _ranging("Inclusive.", 0)] | None = None
    min_similarity: Annotated[float, _ranging("Inclusive: the same as a `max_distance` of 1 − this.", 0, 1)] | None = (
        None
    )


class SearchOptions(ThresholdOptions):
    k: K | None = None
