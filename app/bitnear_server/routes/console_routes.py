"""The console's files, and the routes by which it learns a pasted vector's bits and a molecule's looks."""

from importlib.resources import files
from typing import NamedTuple

from starlette.responses import Response

from bitnear import Collection, InvalidInput, NotFound, formats
from bitnear_server.routes.drawing import SVG, SVG_CONTENT, draw_molecule
from bitnear_server.routing import Named, Reading, Router
from bitnear_server.schemas import Body, Vector, example

router = Router(tags=["vectors"])

_MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": SVG}
_FILES = {file.name: file.read_bytes() for file in files("bitnear_server").joinpath("console").iterdir()}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


class AnyForm(Body):
    model_config = example(vector={"ones": [0, 9]})

    vector: Vector


class Drawable(Body):
    model_config = example(smiles="CC(=O)Oc1ccccc1C(=O)O")

    smiles: str


class Decoded(NamedTuple):
    """The hex of the packed bytes, in the collection's bit order."""

    vector: str


@router.get("/", include_in_schema=False)
async def console() -> Response:
    return await console_file("index.html")


@router.get("/console/{file}", include_in_schema=False)
async def console_file(file: str) -> Response:
    if file not in _FILES:
        raise NotFound(f"the console has no file {file!r}")
    return Response(_FILES[file], headers=_HEADERS, media_type=_MEDIA_TYPES[file.rpartition(".")[2]])


@router.post("/collections/{name}/decode")
async def decode_vector(call: Reading, collection: Named, body: AnyForm) -> Decoded:
    """A vector in any form, as the collection reads it. Nothing is stored."""
    return await call.read(_decode, collection, body.vector)


@router.post("/structure", response_class=Response, responses={200: {"content": SVG_CONTENT}})
async def draw_structure(call: Reading, body: Drawable) -> Response:
    """A molecule's structure as SVG. It needs the extra `chem`, and refuses a very large molecule."""
    return Response(await call.batch(draw_molecule, body.smiles), media_type=SVG)


def _decode(collection: Collection, vector: object) -> Decoded:
    if collection.info().dimensions:
        raise InvalidInput(f"collection {collection.name!r} holds embeddings, which have no packed form")
    settings = collection.view().settings
    row = formats.decode_vector(vector, settings.bits, settings.input_order, fingerprint=settings.fingerprint)
    return Decoded(formats.encode_hex(row, settings.bit_order))
