"""The molecules that hold a substructure: screened by the kernel, and confirmed by RDKit."""

import sys
import threading
from weakref import WeakKeyDictionary

import numpy as np

from bitnear.arguments import whole_number
from bitnear.database.answers import Answer
from bitnear.errors import InvalidInput
from bitnear.formats.fingerprint_types import recipe_of
from bitnear.formats.fingerprints import SMILES_FIELD, check_computable
from bitnear.formats.smarts import Pattern, pickled
from bitnear.kernel.containing import containing
from bitnear.options import Filter, SubstructureOptions, checked
from bitnear.packing import Packed
from bitnear.results import Integers, Matches, Plan
from bitnear.search.corpus import Part
from bitnear.store.field_index import rows_under
from bitnear.store.segment import Segment
from bitnear.store.view import View
from bitnear.work import cpu_count

_TRIES_A_VARIANT = 16  # molecules that must be waiting for RDKit, to pay for one more screen
_MOST_VARIANTS = 512
_LEAST_PIECE = 64
_MOST_PIECE = 4096  # of the molecules that RDKit gets at a time
KEPT_BYTES = 256 << 20


class _Kept:
    """Some of a segment's molecules as pickles, by row."""

    def __init__(self, rows: int) -> None:
        self.molecules, self.size = np.full(rows, None), 0


_kept: WeakKeyDictionary[Segment, _Kept] = WeakKeyDictionary()
_keeping = threading.Lock()


def substructure(view: View, pattern: object, k: int | None, filter: Filter, options: SubstructureOptions) -> Answer:
    threads, progress = checked(options, SubstructureOptions).get("threads"), options.get("progress")
    threads = cpu_count() if threads is None else whole_number("threads", threads, 1)
    if k is not None:
        view.limits.check("max_k", k := whole_number("k", k, 1), "k")
    _check_screens(view)
    parsed = Pattern(pattern)
    candidates = _candidates(view, parsed, view.parts(filter, None, progress), k)
    held, count, done = [candidates[:0]], 0, 0
    while done < len(candidates) and count < (k or len(candidates)):
        piece = candidates[done : done + min(max(k or _MOST_PIECE, done, _LEAST_PIECE), _MOST_PIECE)]
        held.append(piece[parsed.holders(_molecules(view, piece), threads)])
        count, done = count + len(held[-1]), done + len(piece)
        view.limits.check("max_hits", min(count, k or count), "the number of hits")
        if progress:
            progress(done, len(candidates))
    rows = np.concatenate(held)[:k]
    reason = (
        f"the pattern was read as {parsed.notation}; {len(candidates):,} rows have its bits, and RDKit tried {done:,}"
    )
    plan = Plan("scan", reason, 1.0, "hamming")
    return Answer.of(view, Matches(np.array([0, len(rows)]), rows, np.zeros(len(rows)), plan), options)


def screen(view: View, parts: list[Part], screens: Packed) -> tuple[Integers, list[Part]]:
    """The rows of a part for each layer that have all the bits of any screen: as ascending keys, and as parts."""
    keys, passed = [], []
    for layer, (tiles, allowed) in zip(view.layers, parts, strict=True):
        passed.append(Part(tiles, mask := containing(tiles, allowed, screens)))
        keys.append(layer.segment.keys.take(rows_under(mask, layer.segment.slots, 0, len(tiles))))
    return keys[0] if len(keys) == 1 else np.concatenate([np.empty(0, np.int64), *keys]), passed


def _candidates(view: View, pattern: Pattern, parts: list[Part], k: int | None) -> Integers:
    """The rows that may hold the pattern. If they are many, its variants screen them again."""
    keys, parts = screen(view, parts, pattern.screens(view.settings.bits))
    variants = min(len(keys) // _TRIES_A_VARIANT, _MOST_VARIANTS, k or _MOST_VARIANTS)
    if variants and pattern.notation == "SMARTS":
        keys, _ = screen(view, parts, pattern.screens(view.settings.bits, variants))
    return keys


def _check_screens(view: View) -> None:
    kind = view.settings.fingerprint
    if not (kind and (recipe := recipe_of(kind)) and recipe.family == "pattern"):
        raise InvalidInput(
            f"a substructure search needs the fingerprint pattern, but collection {view.name!r} has "
            f"{repr(kind) if kind else 'none'}: import the molecules again with `fingerprint` pattern"
        )
    check_computable(kind, view.settings.bits, "pattern")


def _molecules(view: View, keys: Integers) -> list[bytes]:
    """Those of ascending keys. They stay with their segments while there is room; none makes way for another, since a
    search that needs more than fit would then find none of them kept.
    """
    molecules: list[bytes] = []
    for layer, rows, places in view.split(keys):
        with _keeping:
            kept = _kept.get(layer.segment) or _kept.setdefault(layer.segment, _Kept(len(layer.segment)))
            room = sum(each.size for each in _kept.values()) < KEPT_BYTES
        found, edited = kept.molecules[rows], np.isin(rows, layer.edits.rows)
        missing = edited | ~found.astype(bool)
        found[missing] = np.array(_parsed(view, keys[places[missing]]), object)
        if room:
            new = missing & ~edited
            kept.molecules[rows[new]] = found[new]
            kept.size += sum(map(sys.getsizeof, found[new]))
        molecules += found.tolist()
    return molecules


def _parsed(view: View, keys: Integers) -> list[bytes]:
    molecules = []
    for smiles in view.values(SMILES_FIELD, keys):
        try:
            if not isinstance(smiles, str):
                raise ValueError("it has none")
            molecules.append(pickled(smiles))
        except (ValueError, RuntimeError) as error:
            [id] = view.ids(keys[len(molecules) :][:1])
            raise InvalidInput(
                f"the row {id!r} may hold the pattern, but its field {SMILES_FIELD} gives no molecule ({error}): "
                "set that field, or leave the row out with a filter"
            ) from None
    return molecules
