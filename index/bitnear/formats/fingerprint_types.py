"""The fingerprints that bitnear computes, and the *type* that names one: a family, a version and parameters.

Types are written as chemfp writes them in an FPS file. Ours have no version, and leave the length to the collection.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from bitnear.errors import InvalidInput

FINGERPRINTS = {
    "morgan": "RDKit-Morgan radius=2",
    "morgan3": "RDKit-Morgan radius=3",
    "fcfp": "RDKit-Morgan radius=2 useFeatures=1",
    "rdkit": "RDKit-Path maxPath=7",
    "atom_pair": "RDKit-AtomPair",
    "torsion": "RDKit-Torsion",
    "pattern": "RDKit-Pattern",
    "maccs": "RDKit-MACCS167",
}
"""The name by which a user asks for a fingerprint, and the type that a collection records."""

DEFAULT_TYPE = FINGERPRINTS["morgan"]
DEFAULT_BITS = 2048
MAX_TYPE_LENGTH = 1000


class _Family(NamedTuple):
    names: str
    """A pattern of its names, with the versions whose bits today's RDKit gives."""
    defaults: dict[str, int]
    """Its parameters, as RDKit's generators call them."""
    bits: int | None = None


_FAMILIES = {
    "morgan": _Family(
        "RDKit-Morgan(/[12])?",
        {"radius": 2, "useFeatures": 0, "includeChirality": 0, "useBondTypes": 1, "countSimulation": 0},
    ),
    "rdkit": _Family(
        "RDKit-Path|RDKit-Fingerprint(/[23])?",
        {"minPath": 1, "maxPath": 7, "numBitsPerFeature": 2, "useHs": 1, "branchedPaths": 1, "useBondOrder": 1},
    ),
    "atom_pair": _Family("RDKit-AtomPair(/2)?", {"minDistance": 1, "maxDistance": 30, "includeChirality": 0}),
    "torsion": _Family("RDKit-Torsion(/3)?", {"torsionAtomCount": 4, "includeChirality": 0}),
    "pattern": _Family("RDKit-Pattern(/4)?", {}),
    "maccs": _Family("RDKit-MACCS167", {}, 167),
    "maccs166": _Family("RDKit-MACCS166(/2)?", {}, 166),
}
_OTHER_SPELLINGS = {
    "useChirality": "includeChirality",
    "nBitsPerHash": "numBitsPerFeature",
    "minLength": "minDistance",
    "maxLength": "maxDistance",
    "targetSize": "torsionAtomCount",
}
# RDKit's time grows exponentially with some of them.
_GREATEST = {"radius": 16, "minPath": 10, "maxPath": 10, "numBitsPerFeature": 16, "torsionAtomCount": 7}
_GREATEST |= {"minDistance": 30, "maxDistance": 30}


class Recipe(NamedTuple):
    """How RDKit computes a type. `bits` is None where any length will do."""

    family: str
    parameters: tuple[tuple[str, int], ...]
    bits: int | None


def fingerprint_type(fingerprint: object) -> str:
    """The type for one of `FINGERPRINTS`, or for a type itself, which may be that of another program."""
    if isinstance(fingerprint, str) and len(fingerprint) <= MAX_TYPE_LENGTH:
        text = FINGERPRINTS.get(fingerprint.lower().replace("-", "_")) or " ".join(fingerprint.split())
        if recipe_of(text) or re.fullmatch(r"[\w-]+/[\w.]+(?: [!-~]+)*", text, re.ASCII):
            return text
    raise InvalidInput(
        f"`fingerprint` must be one of {', '.join(FINGERPRINTS)}, or a type such as "
        f"'RDKit-Morgan/1 radius=3 fpSize=1024', not {fingerprint!r:.100}"
    )


@lru_cache(maxsize=64)
def recipe_of(type: str) -> Recipe | None:
    """None for a type with any name, version or parameter that we cannot be sure to follow."""
    name, *terms = type.split() or [""]
    key = next((key for key, family in _FAMILIES.items() if re.fullmatch(family.names, name)), None)
    if key is None:
        return None
    parameters, bits = dict(_FAMILIES[key].defaults), _FAMILIES[key].bits
    for term in terms:
        if not (found := re.fullmatch(r"(\w+)=([0-9]{1,6})", term)):
            return None
        parameter, value = _OTHER_SPELLINGS.get(found[1], found[1]), int(found[2])
        if parameter == "fpSize" and bits is None:
            bits = value
        elif parameter in parameters and value <= _GREATEST.get(parameter, 1):
            parameters[parameter] = value
        else:
            return None
    return Recipe(key, tuple(parameters.items()), bits)


def same_type(one: str | None, other: str | None) -> bool:
    """Whether vectors of one length and of these types may be compared. An unknown type goes with any."""
    if one is None or other is None or one == other:
        return True
    first, second = recipe_of(one), recipe_of(other)
    return first is not None and second is not None and first._replace(bits=None) == second._replace(bits=None)


def length_and_type(bits: int | None, fingerprint: object) -> tuple[int, str | None]:
    """Those of a new collection. A fingerprint that we compute has a default length."""
    type = None if fingerprint is None else fingerprint_type(fingerprint)
    length = type_length(type, bits)
    if length is None and not (type and recipe_of(type)):
        raise InvalidInput("give `bits`, the length of a vector, or a `fingerprint` that bitnear computes")
    return DEFAULT_BITS if length is None else length, type


def type_length(type: str | None, bits: int | None) -> int | None:
    """The length that a type fixes, which `bits` must not contradict; or else `bits`."""
    fixed = recipe.bits if type and (recipe := recipe_of(type)) else None
    if fixed is not None and bits not in (None, fixed):
        raise InvalidInput(f"fingerprints of type {type!r} have {fixed} bits, but {bits} are expected")
    return bits if fixed is None else fixed
