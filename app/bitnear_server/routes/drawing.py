"""Answers as pictures: of studies, and of molecules."""

from collections.abc import Iterable
from importlib.util import find_spec
from typing import Annotated, Any, Literal

from pydantic import Field
from starlette.responses import Response

import bitnear
from bitnear import BayesError, Curves, Entropy, Evaluation, InvalidInput, LimitExceeded, MissingExtra
from bitnear_server.calls import Call
from bitnear_server.replies import documented, reply

ReplyFormat = Annotated[Literal["json", "svg"], Field(description="`svg` gives the answer as a picture.")]

SVG = "image/svg+xml"
SVG_CONTENT = {SVG: {"schema": {"type": "string"}}}

# RDKit holds the GIL while it draws, and its search for rings can take a time that doubles with each one.
_MOST_DRAWN = {"characters": 1000, "atoms": 150, "rings": 10}
_STRUCTURE_PIXELS = 250, 150


def drawable(study: type) -> dict[str, Any]:
    """The options of a route that replies through `shown`."""
    return {"responses": {200: {"content": documented(study) | SVG_CONTENT}}}


async def shown(
    call: Call,
    study: Curves | Evaluation | Entropy | BayesError,
    format: ReplyFormat,
    candidates: Iterable[Iterable[float]] = (),
) -> Response:
    if format == "json":
        return reply(study)
    # The first use of `bitnear.plot` loads matplotlib, which must not hold up the event loop.
    return Response(await call.job(lambda: bitnear.plot(study, candidates=candidates)), media_type=SVG)


def draw_molecule(smiles: str) -> str:
    """Its structure as SVG. A CXSMILES extension is left out, so that no label of the user's gets into the drawing."""
    if find_spec("rdkit") is None:
        raise MissingExtra("molecules are drawn by RDKit: install it with `pip install 'bitnear[chem]'`")
    from rdkit import Chem, rdBase
    from rdkit.Chem.Draw import rdMolDraw2D

    smiles = smiles.partition(" |")[0].strip()
    _check_drawable(characters=len(smiles))
    with rdBase.BlockLogs():
        is_one_word = smiles.isascii() and smiles.isprintable() and " " not in smiles
        molecule = Chem.MolFromSmiles(smiles, sanitize=False) if smiles and is_one_word else None
        if molecule is None:
            raise InvalidInput("smiles is no valid SMILES")
        atoms = molecule.GetNumAtoms()
        _check_drawable(atoms=atoms, rings=molecule.GetNumBonds() - atoms + len(Chem.GetMolFrags(molecule)))
        if (molecule := Chem.MolFromSmiles(smiles)) is None:
            raise InvalidInput("smiles is no valid molecule")
        drawer = rdMolDraw2D.MolDraw2DSVG(*_STRUCTURE_PIXELS)
        drawer.drawOptions().clearBackground = False
        drawer.drawOptions().bondLineWidth = 1.5
        try:
            rdMolDraw2D.PrepareAndDrawMolecule(drawer, molecule)
        except (ValueError, RuntimeError) as error:  # RDKit's own checks raise the latter
            raise InvalidInput(f"RDKit cannot draw this molecule: {error}") from None
    drawer.FinishDrawing()
    return str(drawer.GetDrawingText())


def _check_drawable(**counts: int) -> None:
    for what, count in counts.items():
        if count > _MOST_DRAWN[what]:
            raise LimitExceeded(f"smiles has {count:,} {what}, but at most {_MOST_DRAWN[what]:,} are drawn")
