"""Substructures: a pattern, its screening bits, and RDKit's verdict on the molecules that pass them."""

import re
import reprlib
from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np

from bitnear.errors import InvalidInput, LimitExceeded
from bitnear.formats.fingerprints import bits_of, parse_molecule
from bitnear.packing import Packed

MAX_PATTERN = 2000

_COMMON = {7: 1, 8: 1, 6: 2, 0: 3}  # atomic numbers; 0 is any atom

# RDKit reads these as SMILES too, but then `*` matches no real atom, and `[OH]` an ether as well.
_MEANT_AS_SMARTS = re.compile(r"[*~]|\[#|\[[CNOScs]H[0-4]?\]")
_ELEMENT = re.compile(r"[A-Za-z][a-z]?|#\d+")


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
        self._reordered = Chem.RenumberAtoms(self.query, _rarest_first(self.query))

    def screens(self, bits: int, most: int = 0) -> Packed:
        """The pattern's bits, or those of up to so many variants. A molecule with it has all the bits of one row."""
        from rdkit import Chem

        patterns = self._variants(most) if most else [self.query]
        return np.packbits([bits_of(Chem.PatternFingerprint(each, bits)) for each in patterns], axis=1)

    def _variants(self, most: int) -> list[Any]:
        """Plainer patterns, which between them match all that this one does.

        A fingerprint leaves out whatever touches an atom such as `[Cl,Br]` or `[NX3;H2]`, or a bond of a SMARTS that is
        not written and so may be single or aromatic. Each variant has one choice for as many of those as there is room.
        """
        from rdkit import Chem

        query = self._reordered  # so that the choices near rare atoms come first
        unwritten = [bond for bond in query.GetBonds() if not bond.GetSmarts()]
        unwritten.sort(key=lambda bond: max(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()))
        bonds = [Chem.BondFromSmarts(kind) for kind in "-:"]
        choices: list[tuple[Any, int, list[Any]]] = [
            *((Chem.RWMol.ReplaceAtom, atom.GetIdx(), _elements_of(atom)) for atom in query.GetAtoms()),
            *((Chem.RWMol.ReplaceBond, bond.GetIdx(), bonds) for bond in unwritten),
        ]
        variants = [query]
        for replace, place, options in choices:
            if 0 < len(variants) * len(options) <= most:
                variants = [Chem.RWMol(variant) for variant in variants for _ in options]
                for variant, option in zip(variants, cycle(options)):
                    replace(variant, place, option)
        return variants

    def holders(self, molecules: Sequence[bytes], threads: int) -> list[int]:
        """The places of those of some pickled molecules that hold the pattern. RDKit lets go of the GIL meanwhile."""
        from rdkit.Chem import rdSubstructLibrary

        holder: Any = rdSubstructLibrary.CachedMolHolder()
        for molecule in molecules:
            holder.AddBinary(molecule)
        return sorted(
            rdSubstructLibrary.SubstructLibrary(holder).GetMatches(self._reordered, numThreads=threads, maxResults=-1)
        )


def _elements_of(atom: Any) -> list[Any]:
    """Plain atoms of which this one of a SMARTS must be one, if that can be told."""
    from rdkit import Chem

    # In an aromatic ring, a triple bond has the bits of an aromatic one. Only a vague atom keeps it out of the screen.
    if any("#" in bond.GetSmarts() for bond in atom.GetBonds()):
        return []
    text = atom.GetSmarts()
    for condition in text.strip("[]").split(";") if "$" not in text else ():
        elements = []
        for alternative in condition.split(","):
            terms = (Chem.AtomFromSmarts(f"[{term}]") for term in alternative.split("&") if _ELEMENT.fullmatch(term))
            elements.append(next((term for term in terms if term.GetAtomicNum() > 1), None))
        if all(elements):
            return elements
    return []


def _rarest_first(query: Any) -> list[int]:
    """An order of the atoms in which RDKit gives up soonest: it tries the first on every atom of a molecule."""
    ranks = {a.GetIdx(): (_COMMON.get(a.GetAtomicNum(), 0), -a.GetDegree()) for a in query.GetAtoms()}
    order: list[int] = []
    near: set[int] = set()
    while ranks:
        order.append(atom := min(near & ranks.keys() or ranks, key=lambda atom: (ranks[atom], atom)))
        near.update(neighbour.GetIdx() for neighbour in query.GetAtomWithIdx(atom).GetNeighbors())
        del ranks[atom]
    return order


def pickled(smiles: str) -> bytes:
    """A molecule in the form that RDKit loads five times as fast as a SMILES. Raises ValueError if it is none."""
    from rdkit import rdBase

    with rdBase.BlockLogs():
        return bytes(parse_molecule(smiles, "SMILES").ToBinary())
