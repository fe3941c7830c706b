"""Substructures: a pattern, its screening bits, and RDKit's verdict on the molecules that pass them."""

import re
import reprlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from bitnear.errors import InvalidInput, LimitExceeded
from bitnear.formats.fingerprints import bits_of, parse_molecule
from bitnear.packing import Packed

MAX_PATTERN = 2000

# RDKit reads these as SMILES too, but then `*` matches no real atom, and `[OH]` an ether as well.
_MEANT_AS_SMARTS = re.compile(r"[*~]|\[#|\[[CNOScs]H[0-4]?\]")


class Pattern:
    def __init__(self, text: object) -> None:
        from rdkit import Chem, rdBase

        if not isinstance(text, str) or not re.fullmatch("[!-~]+", text := text.strip()):
            raise InvalidInput(f"pattern must be a SMILES or a SMARTS without spaces, not {reprlib.repr(text)}")
        if len(text) > MAX_PATTERN:
            raise LimitExceeded(f"pattern has {len(text):,} characters, but the limit is {MAX_PATTERN:,}")
        with rdBase.BlockLogs():
            smiles: Any = None if _MEANT_AS_SMARTS.search(text) else Chem.MolFromSmiles(text)
            self.query = smiles or Chem.MolFromSmarts(text, mergeHs=True)
        if self.query is None:
            raise InvalidInput(f"pattern is neither a SMILES nor a SMARTS: {reprlib.repr(text)}")
        self.notation = "SMILES" if smiles else "SMARTS"

    def screen(self, bits: int) -> Packed:
        """One row of the bits that every molecule with the pattern has."""
        from rdkit import Chem

        return np.packbits(bits_of(Chem.PatternFingerprint(self.query, bits)))[None]

    def holders(self, molecules: Sequence[bytes], threads: int) -> list[int]:
        """The places of those of some pickled molecules that hold the pattern. RDKit lets go of the GIL meanwhile."""
        from rdkit.Chem import rdSubstructLibrary

        holder: Any = rdSubstructLibrary.CachedMolHolder()
        for molecule in molecules:
            holder.AddBinary(molecule)
        return sorted(
            rdSubstructLibrary.SubstructLibrary(holder).GetMatches(self.query, numThreads=threads, maxResults=-1)
        )


def pickled(smiles: str) -> bytes:
    """A molecule in the form that RDKit loads five times as fast as a SMILES. Raises ValueError if it is none."""
    from rdkit import rdBase

    with rdBase.BlockLogs():
        return bytes(parse_molecule(smiles, "SMILES").ToBinary())
