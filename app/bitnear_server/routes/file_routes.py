"""Whole collections in and out: import, export, snapshot and restore."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, cast

from fastapi import Query
from pydantic import Field
from starlette.responses import Response

from bitnear import Collection, Imported, Info, Inspection, formats, inspect_file
from bitnear.options import MAX_SKIPPED_BY_SERVER, ImportOptions, ReadOptions
from bitnear_server.routing import Reading, Router, Writing
from bitnear_server.schemas import Fields, Name, named, taking

router = Router(tags=["files"])

_BYTES = "application/octet-stream"
_FILE: dict[str, Any] = {"schema": {"type": "string", "format": "binary"}}
_CSV: dict[str, Any] = {"schema": {"type": "string"}, "example": "id,vector,colour\na,f0f0,red\nb,f0f1,blue\n"}
_UPLOAD = {"requestBody": {"required": True, "content": {"text/csv": _CSV, _BYTES: _FILE}}}
_SNAPSHOT_CHUNK = 2**20


@taking(ImportOptions)
class ImportQuery(Fields):
    format: str | None = Field(None, description="Needed where the first bytes do not say.", examples=["csv"])


@taking(ReadOptions)
class InspectQuery(Fields):
    pass


@router.post("/inspect", openapi_extra=_UPLOAD)
async def inspect(call: Reading, options: Annotated[InspectQuery, Query()]) -> Inspection:
    """How the file that is the body would be read: its columns, the choices made or still open, and its first rows."""
    formats.check_options(cast(ReadOptions, options.given()))
    async with call.upload() as path:
        return await call.read(inspect_file, path, **options.given(), max_bytes=call.service.settings.max_upload_bytes)


@router.post("/collections/{name}/import", openapi_extra=_UPLOAD)
async def import_file(
    call: Writing, name: Annotated[str, named("colours")], options: Annotated[ImportQuery, Query()]
) -> Imported:
    """Write the rows of the file that is the body, all or none. It may be compressed. A missing collection is made."""
    most = call.service.settings.max_upload_bytes
    call.db.check_import(name, **options.given())
    async with call.upload() as path:
        return await call.write(
            call.db.import_file,
            name,
            path,
            **options.given(),
            max_bytes=most,
            max_skipped=MAX_SKIPPED_BY_SERVER,
            progress=call.progress,
        )


@router.get(
    "/collections/{name}/export",
    response_class=Response,
    responses={200: {"content": {formats.media_type(kind): _FILE for kind in (*formats.WRITE_FORMATS, "csv.gz")}}},
)
async def export_file(
    call: Reading,
    name: Name,
    format: Annotated[
        str, Query(description=f"One of {', '.join(formats.WRITE_FORMATS)}; each also with `.gz`.")
    ] = "jsonl",
) -> Response:
    """Every row as of one moment, in write order, as a file that imports again."""
    collection, format = call.db[name], formats.export_format(None, format)
    return call.stream(collection.export(format), formats.media_type(format), f"{collection.name}.{format}")


@router.get("/collections/{name}/snapshot", response_class=Response, responses={200: {"content": {_BYTES: _FILE}}})
async def take_snapshot(call: Reading, name: Name) -> Response:
    """One consistent file with the collection's settings and rows. Writes go on meanwhile."""
    collection = call.db[name]
    return call.stream(_snapshot(collection, call.service.settings.scratch), _BYTES, f"{collection.name}.snapshot")


@router.put(
    "/collections/{name}/snapshot", openapi_extra={"requestBody": {"required": True, "content": {_BYTES: _FILE}}}
)
async def restore_snapshot(call: Writing, name: Annotated[str, named("restored")]) -> Info:
    """Make or replace the collection from the snapshot that is the body. An unsound one replaces nothing."""
    async with call.upload() as path:
        return (await call.write(call.db.restore, name, path, call.progress)).info()


def _snapshot(collection: Collection, scratch: Path) -> Iterator[bytes]:
    with TemporaryDirectory(dir=scratch) as folder:
        collection.snapshot(path := Path(folder, "snapshot"))
        with path.open("rb") as file:
            yield from iter(partial(file.read, _SNAPSHOT_CHUNK), b"")
