"""Fingerprints of molecules, computed by RDKit, which loads on first use."""

import reprlib
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack
from functools import lru_cache
from importlib.util import find_spec
from itertools import chain, islice
from typing import Any, TypeVar

import numpy as np

from bitnear.children import Child, start_child
from bitnear.errors import InvalidInput, MissingExtra
from bitnear.work import cpu_count

MORGAN, MORGAN3, PATH, MACCS = (
    "RDKit-Morgan radius=2",
    "RDKit-Morgan radius=3",
    "RDKit-Path maxPath=7",
    "RDKit-MACCS167",
)

FINGERPRINTS = {"morgan": MORGAN, "morgan3": MORGAN3, "rdkit": PATH, "maccs": MACCS}
"""The name by which a user asks for a fingerprint, and the type that a collection records."""

MACCS_BITS = 167
DEFAULT_BITS = 2048


def require_rdkit() -> None:
    if find_spec("rdkit") is None:
        raise MissingExtra("molecules need RDKit: install it with `pip install 'bitnear[chem]'`")


def check_computable(fingerprint: str | None, bits: int, name: str) -> str:
    """The fingerprint, if we can compute it just as the rows that it will meet were computed."""
    if fingerprint is None:
        raise InvalidInput(
            f"{name} is a molecule, but the vectors record no fingerprint to compute: import them from molecules, "
            f"or name their fingerprint on import ({', '.join(FINGERPRINTS)})"
        )
    if fingerprint not in FINGERPRINTS.values():
        raise InvalidInput(
            f"{name} is a molecule, but the vectors are of type {fingerprint!r}, which bitnear does not compute: "
            "give fingerprints from the program that made them"
        )
    if fingerprint == MACCS and bits != MACCS_BITS:
        raise InvalidInput(f"RDKit's MACCS keys have {MACCS_BITS} bits, but {bits} are expected")
    require_rdkit()
    return fingerprint


def fingerprint_smiles(smiles: object, fingerprint: str | None, bits: int, name: str) -> bytes:
    """The packed fingerprint of one SMILES."""
    if not isinstance(smiles, str):
        raise InvalidInput(f"{name}.smiles must be a string, not {reprlib.repr(smiles)}")
    [outcome] = compute([smiles], "SMILES", check_computable(fingerprint, bits, name), bits)
    if isinstance(outcome, str):
        raise InvalidInput(f"{name}: {outcome}")
    return outcome


def compute(molecules: list[str], notation: str, fingerprint: str, bits: int) -> list[bytes | str]:
    """For each "SMILES" or "molfile", its packed fingerprint, or the reason why it has none."""
    from rdkit import rdBase

    outcomes: list[bytes | str] = []
    with rdBase.BlockLogs():
        for text in molecules:
            try:
                outcomes.append(np.packbits(_bits_of(_parse(text, notation), fingerprint, bits)).tobytes())
            except (ValueError, RuntimeError) as error:  # RDKit's own checks raise the latter
                subject = f"the SMILES {reprlib.repr(text)}" if notation == "SMILES" else "the molfile"
                outcomes.append(f"{subject} is no valid molecule: {' '.join(str(error).split())[:200]}")
    return outcomes


def _parse(text: str, notation: str) -> Any:
    from rdkit import Chem

    # RDKit would drop other characters from the ends of a SMILES, and stop at a space or NUL inside it.
    if notation == "SMILES" and not (text.isascii() and text.isprintable() and _is_one_word(text)):
        raise ValueError("it holds a space or a stray character")
    parse = Chem.MolFromSmiles if notation == "SMILES" else Chem.MolFromMolBlock
    molecule = parse(text)
    if molecule is None:
        if (raw := parse(text, sanitize=False)) is not None:
            Chem.SanitizeMol(raw)  # raises the cause
        raise ValueError("its syntax is wrong")
    if not molecule.GetNumAtoms():
        raise ValueError("it has no atoms")
    return molecule


def _is_one_word(smiles: str) -> bool:
    """Whether nothing follows the SMILES but a CXSMILES extension."""
    rest = smiles.strip().partition(" ")[2]
    return not rest or rest.startswith("|")


def _bits_of(molecule: Any, fingerprint: str, bits: int) -> Any:
    if fingerprint == MACCS:
        from rdkit.Chem import rdMolDescriptors

        return np.frombuffer(rdMolDescriptors.GetMACCSKeysFingerprint(molecule).ToBitString().encode(), np.uint8) & 1
    return _generator(fingerprint, bits).GetFingerprintAsNumPy(molecule)


@lru_cache(maxsize=16)
def _generator(fingerprint: str, bits: int) -> Any:
    from rdkit.Chem import rdFingerprintGenerator

    if fingerprint == PATH:
        return rdFingerprintGenerator.GetRDKitFPGenerator(maxPath=7, fpSize=bits)
    return rdFingerprintGenerator.GetMorganGenerator(radius=2 if fingerprint == MORGAN else 3, fpSize=bits)


T = TypeVar("T")

CHUNK = 500


def compute_all(
    items: Iterable[T], text_of: Callable[[T], str], notation: str, fingerprint: str, bits: int
) -> Generator[tuple[T, bytes | str], None, None]:
    """Each item, in order, with the outcome of `compute`. RDKit holds the GIL, so each core gets a child."""
    remaining = iter(items)
    chunks = iter(lambda: list(islice(remaining, CHUNK)), [])
    first = next(chunks, [])
    if len(first) < CHUNK:  # done sooner than a process starts
        yield from zip(first, compute([text_of(item) for item in first], notation, fingerprint, bits), strict=True)
        return
    with ExitStack() as stack:
        busy: deque[tuple[Child, Iterator[tuple[T, bytes | str]]]] = deque()
        for chunk in chain([first], chunks):
            if len(busy) < cpu_count():
                child, done = stack.enter_context(start_child("computes fingerprints")), []
            else:
                child, pending = busy.popleft()
                done = list(pending)
            outcomes = child.call(_computed, [text_of(item) for item in chunk], notation, fingerprint, bits)
            busy.append((child, zip(chunk, chain.from_iterable(outcomes), strict=True)))
            yield from done
        for _, pending in busy:
            yield from pending


def _computed(molecules: list[str], notation: str, fingerprint: str, bits: int) -> Iterator[list[bytes | str]]:
    yield compute(molecules, notation, fingerprint, bits)
