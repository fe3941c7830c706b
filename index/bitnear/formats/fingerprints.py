"""Fingerprints of molecules, computed by RDKit, which loads on first use."""

import re
import reprlib
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack
from functools import lru_cache
from importlib.util import find_spec
from itertools import batched, chain
from typing import Any, Literal, NamedTuple

import numpy as np

from bitnear.children import Child, start_child
from bitnear.errors import InvalidInput, MissingExtra
from bitnear.formats.fingerprint_types import FINGERPRINTS, Recipe, recipe_of, type_length
from bitnear.work import cpu_count

Notation = Literal["SMILES", "molfile"]

CHUNK = 500
SMILES_FIELD = "smiles"

_ATOM = r"Cl|Br|[BCNOPSFIbcnops*]|\[[0-9]*[A-Za-z*][^][\s]*\]"
_SMILES = re.compile(rf"(?:{_ATOM})(?:{_ATOM}|[-=#$:/\\.()%0-9<>~])*+(?: \|.*\|)?")


class Molecule(NamedTuple):
    packed: bytes
    smiles: str


def is_spelled_as_smiles(text: str) -> bool:
    """Whether the text has only the signs of a SMILES. It may still be no molecule."""
    return bool(_SMILES.fullmatch(text))


@lru_cache(maxsize=1024)
def is_smiles(text: str) -> bool:
    """Whether RDKit parses the text. Without RDKit its spelling decides, so that the error can name the extra."""
    if not is_spelled_as_smiles(text):
        return False
    if find_spec("rdkit") is None:
        return True
    from rdkit import Chem, rdBase

    with rdBase.BlockLogs():
        return Chem.MolFromSmiles(text, sanitize=False) is not None


def check_computable(fingerprint: str | None, bits: int, name: str) -> Recipe:
    """The fingerprint's recipe, if we can compute it just as the rows that it will meet were computed."""
    if fingerprint is None:
        raise InvalidInput(
            f"{name} is a molecule, but the vectors record no fingerprint to compute: import them from molecules, "
            f"or say which they are with `fingerprint` ({', '.join(FINGERPRINTS)})"
        )
    if (recipe := recipe_of(fingerprint)) is None:
        raise InvalidInput(
            f"{name} is a molecule, but the vectors are of type {fingerprint!r}, which bitnear does not compute: "
            "give fingerprints from the program that made them"
        )
    type_length(fingerprint, bits)
    need_rdkit()
    return recipe


def need_rdkit() -> None:
    if find_spec("rdkit") is None:
        raise MissingExtra("molecules need RDKit: install it with `pip install 'bitnear[chem]'`")


def fingerprint_smiles(smiles: object, fingerprint: str | None, bits: int, name: str) -> bytes:
    """The packed fingerprint of one SMILES."""
    if not isinstance(smiles, str):
        raise InvalidInput(f"{name}.smiles must be a string, not {reprlib.repr(smiles)}")
    [outcome] = compute([smiles], "SMILES", check_computable(fingerprint, bits, name), bits)
    if isinstance(outcome, str):
        raise InvalidInput(f"{name}: {outcome}")
    return outcome.packed


def compute(texts: list[str], notation: Notation, recipe: Recipe, bits: int) -> list[Molecule | str]:
    """For each text its molecule, or the reason why it is none."""
    from rdkit import Chem, rdBase

    outcomes: list[Molecule | str] = []
    with rdBase.BlockLogs():
        for text in texts:
            try:
                molecule = parse_molecule(text, notation)
                packed = np.packbits(_fingerprinter(recipe, bits)(molecule)).tobytes()
                smiles = text if notation == "SMILES" else Chem.MolToSmiles(molecule, canonical=False)
                outcomes.append(Molecule(packed, smiles))
            except (ValueError, RuntimeError) as error:  # RDKit's own checks raise the latter
                subject = f"the SMILES {reprlib.repr(text)}" if notation == "SMILES" else "the molfile"
                outcomes.append(f"{subject} is no valid molecule: {' '.join(str(error).split())[:200]}")
    return outcomes


def compute_all[T](
    items: Iterable[T], text_of: Callable[[T], str], notation: Notation, recipe: Recipe, bits: int
) -> Generator[tuple[T, Molecule | str]]:
    """Each item, in order, with the outcome of `compute`. RDKit holds the GIL, so each core gets a child."""
    chunks = batched(items, CHUNK, strict=False)
    first = next(chunks, ())
    if len(first) < CHUNK:  # done sooner than a process starts
        yield from zip(first, compute([text_of(item) for item in first], notation, recipe, bits), strict=True)
        return
    with ExitStack() as stack:
        busy: deque[tuple[Child, Iterator[tuple[T, Molecule | str]]]] = deque()
        for chunk in chain([first], chunks):
            if len(busy) < cpu_count():
                child, done = stack.enter_context(start_child("computes fingerprints")), []
            else:
                child, pending = busy.popleft()
                done = list(pending)
            outcomes = child.call(_computed, [text_of(item) for item in chunk], notation, recipe, bits)
            busy.append((child, zip(chunk, chain.from_iterable(outcomes), strict=True)))
            yield from done
        for _, pending in busy:
            yield from pending


def _computed(texts: list[str], notation: Notation, recipe: Recipe, bits: int) -> Iterator[list[Molecule | str]]:
    yield compute(texts, notation, recipe, bits)


def parse_molecule(text: str, notation: Notation) -> Any:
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


def bits_of(bit_vector: Any) -> Any:
    """One of RDKit's bit vectors as an array of bools."""
    return np.frombuffer(bit_vector.ToBitString().encode(), np.uint8) == ord("1")


@lru_cache(maxsize=16)
def _fingerprinter(recipe: Recipe, bits: int) -> Callable[[Any], Any]:
    """From a molecule to its array of one value a bit."""
    from rdkit import Chem
    from rdkit.Chem import rdFingerprintGenerator, rdMolDescriptors

    if recipe.family.startswith("maccs"):  # RDKit counts the keys from 1 and leaves bit 0 clear; chemfp drops it
        return lambda molecule: bits_of(rdMolDescriptors.GetMACCSKeysFingerprint(molecule))[-bits:]
    if recipe.family == "pattern":
        return lambda molecule: bits_of(Chem.PatternFingerprint(molecule, bits))
    parameters: dict[str, Any] = dict(recipe.parameters)
    if parameters.pop("useFeatures", 0):
        parameters["atomInvariantsGenerator"] = rdFingerprintGenerator.GetMorganFeatureAtomInvGen()
    make = {
        "morgan": rdFingerprintGenerator.GetMorganGenerator,
        "rdkit": rdFingerprintGenerator.GetRDKitFPGenerator,
        "atom_pair": rdFingerprintGenerator.GetAtomPairGenerator,
        "torsion": rdFingerprintGenerator.GetTopologicalTorsionGenerator,
    }[recipe.family]
    fingerprinter: Callable[[Any], Any] = make(fpSize=bits, **parameters).GetFingerprintAsNumPy
    return fingerprinter
