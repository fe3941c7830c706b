"""Whole collections in and out: import, export, snapshot and restore."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from fastapi import Query
from pydantic import Field
from starlette.responses import Response

from bitnear import Collection, Imported, Info, formats
from bitnear_server.routing import Reader, Router, Writer
from bitnear_server.schemas import Beta, BitOrder, Bits, MeasureName, Name, Options, choice, named

router = Router(tags=["files"])

_BYTES = "application/octet-stream"
_FILE: dict[str, Any] = {"schema": {"type": "string", "format": "binary"}}
_CSV: dict[str, Any] = {"schema": {"type": "string"}, "example": "id,vector,colour\na,f0f0,red\nb,f0f1,blue\n"}
_SNAPSHOT_CHUNK = 2**20


class ImportOptions(Options):
    format: Annotated[str, choice("Needed where the first bytes do not say.", formats.READ_FORMATS)] | None = Field(
        None, examples=["csv"]
    )
    bits: Bits | None = None
    bit_order: BitOrder | None = None
    measure: MeasureName | None = None
    beta: Beta | None = None
    id_column: str | None = None
    vector_column: str | None = None
    vector_form: Annotated[str, choice("How the vectors are written.", formats.VECTOR_FORMS)] | None = None
    fingerprint: Annotated[str, choice("To compute from molecules.", formats.FINGERPRINTS)] | None = None
    skip_invalid: bool = Field(False, description="Leave out and report bad rows, instead of refusing the file.")


@router.post(
    "/collections/{name}/import",
    openapi_extra={"requestBody": {"required": True, "content": {"text/csv": _CSV, _BYTES: _FILE}}},
)
async def import_file(
    call: Writer, name: Annotated[str, named("colours")], options: Annotated[ImportOptions, Query()]
) -> Imported:
    """Write the rows of the file that is the body, all or none. It may be gzipped. A missing collection is made."""
    most = call.service.settings.max_upload_bytes
    call.db.check_import(name, **options.given())
    async with call.upload() as path:
        return await call.write(
            call.db.import_file, name, path, **options.given(), max_bytes=most, progress=call.progress
        )


@router.get(
    "/collections/{name}/export",
    response_class=Response,
    responses={200: {"content": {formats.media_type(kind): _FILE for kind in (*formats.WRITE_FORMATS, "csv.gz")}}},
)
async def export_file(
    call: Reader,
    name: Name,
    format: Annotated[
        str, Query(description=f"One of {', '.join(formats.WRITE_FORMATS)}; each also with `.gz`.")
    ] = "jsonl",
) -> Response:
    """Every row as of one moment, in write order, as a file that imports again."""
    collection, format = call.db[name], formats.export_format(None, format)
    return call.stream(collection.export(format), formats.media_type(format), f"{collection.name}.{format}")


@router.get("/collections/{name}/snapshot", response_class=Response, responses={200: {"content": {_BYTES: _FILE}}})
async def take_snapshot(call: Reader, name: Name) -> Response:
    """One consistent file with the collection's settings and rows. Writes go on meanwhile."""
    collection = call.db[name]
    return call.stream(_snapshot(collection, call.service.settings.scratch), _BYTES, f"{collection.name}.snapshot")


@router.put(
    "/collections/{name}/snapshot", openapi_extra={"requestBody": {"required": True, "content": {_BYTES: _FILE}}}
)
async def restore_snapshot(call: Writer, name: Annotated[str, named("restored")]) -> Info:
    """Make or replace the collection from the snapshot that is the body. An unsound one replaces nothing."""
    async with call.upload() as path:
        return (await call.write(call.db.restore, name, path)).info()


def _snapshot(collection: Collection, scratch: Path) -> Iterator[bytes]:
    with TemporaryDirectory(dir=scratch) as folder:
        collection.snapshot(path := Path(folder, "snapshot"))
        with path.open("rb") as file:
            yield from iter(partial(file.read, _SNAPSHOT_CHUNK), b"")
