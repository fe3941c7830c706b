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
from bitnear.measures.measure import Measure
from bitnear.options import Filter, SubstructureOptions, checked
from bitnear.packing import Packed
from bitnear.results import Integers, Matches
from bitnear.store.segment import Segment
from bitnear.store.view import View
from bitnear.work import cpu_count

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
    if k is not None:
        view.limits.check("max_k", k := whole_number("k", k, 1), "k")
    _check_screens(view)
    parsed = Pattern(pattern)
    _, candidates, _, plan = screen(view, parsed.screen(view.settings.bits), filter, options)
    held, count, done = [candidates[:0]], 0, 0
    while done < len(candidates) and count < (k or len(candidates)):
        piece = candidates[done : done + min(max(k or _MOST_PIECE, done, _LEAST_PIECE), _MOST_PIECE)]
        held.append(piece[parsed.holders(_molecules(view, piece), threads or cpu_count())])
        count, done = count + len(held[-1]), done + len(piece)
        view.limits.check("max_hits", min(count, k or count), "the number of hits")
        if progress:
            progress(done, len(candidates))
    rows = np.concatenate(held)[:k]
    reason = (
        f"the pattern was read as {parsed.notation}; {len(candidates):,} rows have its bits, and RDKit tried {done:,}"
    )
    found = Matches(np.array([0, len(rows)]), rows, np.zeros(len(rows)), plan._replace(reason=reason))
    return Answer.of(view, found, options)


def screen(view: View, bits: Packed, filter: Filter, options: SubstructureOptions) -> Matches:
    """The rows, in write order, that have all the pattern's bits: over those bits alone, they do not differ from it."""
    corpus = view.corpus(filter, None, options.get("progress"))
    return corpus.search(bits, corpus.plan(Measure.parse("hamming"), None, 0, "scan"), options, None, bits)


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
