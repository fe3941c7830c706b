"""The calls of daily work, one row at a time. A row is (id, bools, metadata), and a hit is (id, distance)."""

import json
import math

import numpy as np

import naive
from naive_filters import matches


def ranked(rows, query, radius=math.inf, mask=None, filter=None, **measure):
    rows = [row for row in rows if filter is None or matches(row[2], filter)]
    vectors = np.array([row[1] for row in rows], bool).reshape(len(rows), len(query))
    if mask is not None:
        vectors, query = vectors & mask, query & mask
    places, distances = naive.nearest(vectors, query, None, radius, **measure) if rows else ([], [])
    return [(rows[place][0], distance) for place, distance in zip(places, distances, strict=True)]


def ranked_for_any(rows, queries, **options):
    """Hits as (id, distance, query)."""
    best = {}
    for number, query in enumerate(queries):
        for id, distance in ranked(rows, query, **options):
            best[id] = min(best.get(id, (math.inf,)), (distance, number))
    return sorted(((id, *best[id]) for id, _, _ in rows if id in best), key=lambda hit: hit[1])


def best_of_groups(rows, hits, field):
    values = {id: json.dumps(metadata.get(field), sort_keys=True) for id, _, metadata in rows}
    firsts = {}
    for hit in hits:
        firsts.setdefault(values[hit[0]], hit)
    return list(firsts.values())


def add_unless_near(rows, new, **options):
    """Changes `rows`, and gives the match of each new row, or None."""
    found = []
    for row in new:
        found.append(next(iter(ranked(rows, row[1], **options)), None))
        if found[-1] is None:
            rows[:] = [*(old for old in rows if old[0] != row[0]), row]
    return found
