"""What every part of a remote collection builds on."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from bitnear import Info, InvalidInput
from bitnear_client.connection import Connection
from bitnear_client.encoding import build, given, segment, to_json, to_npy, vector_form

_WORTH_PACKING = 1 << 20  # bools


def collection_path(name: str) -> str:
    """A slash would lead to another route, since servers decode a path before they route it."""
    if not isinstance(name, str) or not name or "/" in name:
        raise InvalidInput(f"a collection's name must be some text without a slash, not {name!r}")
    return f"/collections/{segment(name)}"


def body_of(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """A server chooses its own threads and reports no progress, so those two are accepted and left out."""
    return given(**{name: value for name, value in arguments.items() if name not in ("threads", "progress")})


class Remote:
    def __init__(self, connection: Connection, name: str) -> None:
        self.name = name
        self._connection = connection
        self._path = collection_path(name)

    def __repr__(self) -> str:
        return f"<Collection {self.name!r} at {self._connection.url}>"

    def __len__(self) -> int:
        return self.info().count

    def __bool__(self) -> bool:
        return True

    def info(self) -> Info:
        return build(Info, self._connection.call("GET", self._path))

    def configure(self, measure: str | None = None, beta: float | None = None) -> Info:
        """Change the measure or β that searches use when they name none."""
        return build(Info, self._connection.call("PATCH", self._path, given(measure=measure, beta=beta)))

    def _post(self, route: str, **arguments: Any) -> Any:
        """Post a method's arguments, and give the reply's JSON. An array of `vectors` goes in binary."""
        path, fields = f"{self._path}/{route}", body_of(arguments)
        vectors: Any = fields.get("vectors")
        if hasattr(vectors, "__array__") and (array := np.asarray(vectors)).dtype.kind in "biuf":
            del fields["vectors"]
            if array.dtype == bool and array.size > _WORTH_PACKING and array.shape[1:] == ((info := self.info()).bits,):
                array = np.packbits(array, axis=1, bitorder=info.bit_order)
            return self._connection.send("POST", path, to_npy(array) + to_json(fields).encode(), "application/x-npy")
        if isinstance(vectors, Iterable) and not isinstance(vectors, str | bytes | Mapping):
            fields["vectors"] = [vector_form(vector) for vector in vectors]
        return self._connection.call("POST", path, fields)
