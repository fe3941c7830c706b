"""From the table and the segment files to a view, which is believed only if its rows add up to the stored tally."""

from collections.abc import Sequence
from functools import partial
from operator import attrgetter
from pathlib import Path

from bitnear.disk import Unsound
from bitnear.search.pool import spread
from bitnear.search.searchers import Threads
from bitnear.store.layer import Layer, tally_of, without_tail
from bitnear.store.segment import build_segments, load_segment, log
from bitnear.store.state import State
from bitnear.store.table import MISCOUNTED, Table
from bitnear.store.view import View


def load_layers(table: Table, state: State, folder: Path, earlier: View | None, *, save: bool) -> list[Layer]:
    """Inside a transaction. What an `earlier` view has is used again, so that catching up costs only what is new."""
    known = {layer.segment.file: layer for layer in earlier.layers} if earlier else {}
    wanted = [file for file in state.files if file not in known]
    loaded = [Layer(segment) for segment in spread(partial(load_segment, folder), wanted, None) if segment]
    if save and len(loaded) < len(wanted):
        log.warning("Rebuilding %d of the segments of collection %r", len(wanted) - len(loaded), folder.name)
    layers = [caught_up(table, layer, layer.segment.revision) for layer in loaded]
    if earlier:
        kept = (layer for layer in earlier.layers if _stays(layer, state, layers, earlier))
        layers += [caught_up(table, layer, earlier.clock.revision) for layer in kept]

    layers.sort(key=attrgetter("segment.first"))
    ends, firsts = [layer.segment.end for layer in layers], [layer.segment.first for layer in layers]
    for first, end in zip([0, *ends], [*firsts, state.clock.next_key], strict=True):
        gap = range(first, end)
        layers += map(Layer, build_segments(table, gap, state.settings, state.clock.revision, folder if save else None))
    if tally_of(layers) == state.tally:
        return sorted(layers, key=attrgetter("segment.first"))
    if earlier and any(not layer.segment.file for layer in earlier.layers):  # a merge forgot changes that these lack
        saved = [layer for layer in earlier.layers if layer.segment.file]
        earlier = View(earlier.name, earlier.settings, earlier.clock, saved, earlier.limits, Threads())
        return load_layers(table, state, folder, earlier, save=save)
    raise Unsound(MISCOUNTED)


def caught_up(table: Table, layer: Layer, revision: int) -> Layer:
    """The layer with what has happened since a revision."""
    deleted, edits = table.changes(layer.segment.first, layer.segment.end, revision)
    return layer.edited(edits).without(deleted)


def _stays(layer: Layer, state: State, new: Sequence[Layer], earlier: View) -> bool:
    own = layer.segment
    if own.file:
        return own.file in state.files
    if layer not in without_tail(earlier.layers):
        return False
    return all(other.segment.end <= own.first or own.end <= other.segment.first for other in new)
