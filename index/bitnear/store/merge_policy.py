"""Which layers to rebuild as one. Few, large segments search fastest, and a row is rebuilt O(log n) times."""

from collections.abc import Sequence

from bitnear.store import segment
from bitnear.store.layer import Layer

TAIL_BYTES = 64 << 10

_GROWTH = 2
_DELETED_SHARE = 0.2
_EDITED_SHARE = 1 / 128
_FREE_EDITS = 256


def without_tail(layers: Sequence[Layer]) -> Sequence[Layer]:
    """All but a small last layer, the tail. Each write rebuilds that with its own rows, so merges leave it alone."""
    return layers[:-1] if layers and layers[-1].segment.size < TAIL_BYTES else layers


def due_merges(layers: Sequence[Layer]) -> list[Sequence[Layer]]:
    """Runs of layers, newest first: a layer joins those after it once it is at most twice their size together."""
    layers = without_tail(layers)
    runs = []
    end = len(layers)
    while end:
        start, after = end - 1, layers[end - 1].size
        for i in reversed(range(start)):
            if after + layers[i].size > segment.MAX_BYTES:
                break
            if layers[i].size <= _GROWTH * after:
                start = i
            after += layers[i].size
        if end - start > 1 or _is_stale(layers[start]):
            runs.append(layers[start:end])
        end = start
    return runs


def is_sparse(layers: Sequence[Layer]) -> bool:
    """Whether so many of their rows are deleted that the space is worth a rewrite."""
    return sum(layer.deleted for layer in layers) >= _DELETED_SHARE * sum(len(layer.segment) for layer in layers)


def _is_stale(layer: Layer) -> bool:
    return is_sparse([layer]) or len(layer.edits.lines) > max(_FREE_EDITS, _EDITED_SHARE * layer.count)
