"""Writing molecules, from the SMILES that their rows keep."""

import re
from collections.abc import Iterable, Iterator

import orjson

from bitnear.errors import InvalidInput
from bitnear.formats.fingerprints import SMILES_FIELD, need_rdkit, parse_molecule
from bitnear.formats.model import Batch, Header
from bitnear.results import Metadata

_ONE_LINE = re.compile(r"(?!\$\$\$\$)\S(?:[^\t\r\n]*\S)?")


def write_smi(header: Header, count: int, batches: Iterable[Batch], stamped: bool) -> Iterator[bytes]:
    """A SMILES and an id on each line."""
    for batch in batches:
        yield "".join(f"{smiles}\t{id}\n" for id, smiles, _ in _molecules(batch)).encode()


def write_sdf(header: Header, count: int, batches: Iterable[Batch], stamped: bool) -> Iterator[bytes]:
    """The id is the title. A value that is no plain line of text stands as JSON."""
    need_rdkit()
    from rdkit import Chem, rdBase

    for batch in batches:
        for id, smiles, metadata in _molecules(batch):
            try:
                with rdBase.BlockLogs():
                    molfile = Chem.MolToMolBlock(parse_molecule(smiles, "SMILES"))
            except (ValueError, RuntimeError) as error:
                raise InvalidInput(f"the field {SMILES_FIELD} of the row {id!r} is no molecule: {error}") from None
            fields = "".join(f"> <{_line(name)}>\n{_line(value)}\n\n" for name, value in metadata.items())
            yield f"{id}{molfile}{fields}$$$$\n".encode()


def _molecules(batch: Batch) -> Iterator[tuple[str | None, str, Metadata]]:
    for id, metadata in zip(batch.ids or (), batch.metadata or (), strict=True):
        smiles = (metadata or {}).get(SMILES_FIELD)
        if not (isinstance(smiles, str) and _ONE_LINE.fullmatch(smiles)):
            raise InvalidInput(f"the row {id!r} has no SMILES in its field {SMILES_FIELD}: export another format")
        if not _ONE_LINE.fullmatch(id or ""):
            raise InvalidInput(f"the id {id!r} does not fit on one line of a file of molecules: export another format")
        yield id, smiles, {name: value for name, value in (metadata or {}).items() if value is not None}


def _line(value: object) -> str:
    return value if isinstance(value, str) and _ONE_LINE.fullmatch(value) else orjson.dumps(value).decode()
