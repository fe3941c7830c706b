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
from bitnear_server import bodies
from bitnear_server.calls import WritingCall
from bitnear_server.routes import memory
from bitnear_server.routing import Named, Reading, Router, Writing
from bitnear_server.schemas import Fields, named, taking

router = Router(tags=["files"])

_BYTES = "application/octet-stream"
_FILE: dict[str, Any] = {"schema": {"type": "string", "format": "binary"}}
_CSV: dict[str, Any] = {"schema": {"type": "string"}, "example": "id,vector,colour\na,f0f0,red\nb,f0f1,blue\n"}
_UPLOAD = {"requestBody": {"required": True, "content": {"text/csv": _CSV, _BYTES: _FILE}}}
_SNAPSHOT_CHUNK = 2**18
_MOST_GROWTH = 1000  # from a compressed file to the rows of one batch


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
    path, most = await bodies.upload(call), call.service.configuration.max_upload_bytes
    await call.reserve(_memory_to_read(path))
    return await call.read(inspect_file, path, **options.given(), max_bytes=most)


@router.post("/collections/{name}/import", openapi_extra=_UPLOAD)
async def import_file(
    call: Writing, name: Annotated[str, named("colours")], options: Annotated[ImportQuery, Query()]
) -> Imported:
    """Write the rows of the file that is the body, all or none. It may be compressed. A missing collection is made."""
    most = call.service.configuration.max_upload_bytes
    await call.read(call.db.check_import, name, **options.given())
    path = await _uploaded(call)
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
    collection: Named,
    format: Annotated[
        str, Query(description=f"One of {', '.join(formats.WRITE_FORMATS)}; each also with `.gz`.")
    ] = "jsonl",
    filter: Annotated[str | None, Query(description="A filter, as JSON.")] = None,
) -> Response:
    """The rows as of one moment, in write order, as a file that imports again."""
    format = formats.export_format(None, format)
    await call.reserve(min(memory.EXPORT, collection.json().memory_for(len(collection), vectors=True) * 8))
    pieces = await call.search(
        collection.export, format, filter=None if filter is None else bodies.json_value("filter", filter)
    )
    return call.stream(pieces, formats.media_type(format), filename=f"{collection.name}.{format}")


@router.get("/collections/{name}/snapshot", response_class=Response, responses={200: {"content": {_BYTES: _FILE}}})
async def take_snapshot(call: Reading, collection: Named) -> Response:
    """One consistent file with the collection's settings and rows. Writes go on meanwhile."""
    return call.stream(_snapshot(collection, call.service.scratch), _BYTES, filename=f"{collection.name}.snapshot")


@router.put(
    "/collections/{name}/snapshot", openapi_extra={"requestBody": {"required": True, "content": {_BYTES: _FILE}}}
)
async def restore_snapshot(call: Writing, name: Annotated[str, named("restored")]) -> Info:
    """Make or replace the collection from the snapshot that is the body. An unsound one replaces nothing."""
    call.db.check_name(name)
    return (await call.write(call.db.restore, name, await _uploaded(call), call.progress)).info()


async def _uploaded(call: WritingCall) -> Path:
    path = await bodies.upload(call)
    await call.take_turn(alone=True)
    await call.reserve(_memory_to_read(path))
    return path


def _memory_to_read(path: Path) -> int:
    return min(memory.IMPORT, _MOST_GROWTH * path.stat().st_size)


def _snapshot(collection: Collection, scratch: Path) -> Iterator[bytes]:
    with TemporaryDirectory(dir=scratch) as folder:
        collection.snapshot(path := Path(folder, "snapshot"))
        with path.open("rb") as file:
            yield from iter(partial(file.read, _SNAPSHOT_CHUNK), b"")
