"""The calls of daily work, each against the plain calls that it replaces, or against a peer."""

import tracemalloc
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from FPSim2.FPSim2lib import SubstructureScreenout
from rdkit import Chem, DataStructs
from rdkit.Chem import rdSubstructLibrary

from benchmarks import peers
from benchmarks.datasets import Data
from benchmarks.harness import Row, costs, duration, faster, in_turns, timed
from bitnear import Collection, Database, Index
from bitnear.database.substructures import screen
from bitnear.formats.smarts import Pattern
from bitnear.packing import reorder

PATTERNS = [
    "c1ccc2ncccc2c1", "c1ccc2[nH]ccc2c1", "C1COCCN1", "S(=O)(=O)N", "C(F)(F)F",
    "C#N", "c1ncnc2[nH]cnc12", "C1C2CC3CC1CC(C2)C3", "c1ccc(cc1)-c1ccccc1", "NC(=O)N",
    "O=c1ccc2ccccc2o1", "c1cscn1", "OB(O)c1ccccc1", "O=C1CCN1", "C(=O)[OH]",
    "[NX3;H2]c", "[Cl,Br,I]c1ccccn1", "C(=O)N[OH]", "[#6]1~[#7]~[#7]~[#7]~[#7]1", "C=CC(=O)[NH]c",
]  # fmt: skip


@contextmanager
def _stored(rows: np.ndarray, measure: str, metadata: list[dict] | None = None) -> Iterator[tuple[Collection, Path]]:
    with TemporaryDirectory() as folder, Database(folder) as db:
        db.warm_up()
        collection = db.create("rows", 8 * rows.shape[1], measure)
        collection.upsert(rows, range(len(rows)), metadata)
        yield collection, Path(folder)


def searches(data: Data) -> Iterator[Row]:
    """Lists, counts, groups and frames, among a million fingerprints on one thread."""
    rows, queries, _ = data.load("morgan2048")
    rng, sizes = np.random.default_rng(0), [size for size in (1, 100, 10_000, 100_000) if size < len(rows)]
    fields = {f"{size:,} rows at random": rng.permutation(len(rows)) // size for size in sizes}
    for size in sizes[-2:]:
        centres = Index(rows[rng.choice(len(rows), max(len(rows) // size, 2), replace=False)])
        fields[f"about {size:,} similar rows"] = centres.search(rows, 1).rows[:, 0]
    metadata = [dict(zip("abcdef", values, strict=False)) for values in np.stack(list(fields.values()), 1).tolist()]
    with _stored(rows, "jaccard", metadata) as (collection, folder):
        batch, search = partial(collection.search_batch, threads=1), partial(collection.search, threads=1)
        for name, options in ("top 100", {"k": 100}), ("Tanimoto ≥ 0.5", {"min_similarity": 0.5}):
            sides = [
                lambda some, o=options: collection.search_any(some, threads=1, **o).hits,
                lambda some, o=options: batch(some, **o).results,
            ]
            ours, plain = in_turns(sides, np.split(queries[:300], 3))
            yield costs(f"`search_any` of 100, {name}", ours, "the same batch", plain)
        counting = partial(collection.count_within, threads=1)
        ours, plain = in_turns([partial(counting, max_distance=0.5), partial(batch, max_distance=0.5)], [queries[:100]])
        yield costs("`count_within` of 100, Tanimoto ≥ 0.5", ours, "the same batch", plain)
        tracemalloc.start()
        seconds, counts = timed(counting, queries[:100], 0.95)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield Row(f"`count_within` of {sum(counts):,} hits", duration(seconds), "", f"{peak / 1e3:,.0f} KB of memory")
        half = np.roll(np.arange(100), 50)  # each side gets the same queries, but not in the same turn
        for field, name in zip("abcdef", fields, strict=False):
            sides = [lambda i, field=field: search(queries[i], group_by=field), lambda i: search(queries[half[i]])]
            ours, plain = in_turns(sides, range(100))
            yield costs(f"`group_by`, top 10, groups of {name}", ours, "ungrouped", plain)
        search(queries[0]).to_pandas()  # imports pandas
        for fields_asked, name in (None, f"{len(fields)} fields"), (["a"], "one field"), ([], "no field"):
            found = batch(queries[:1000], k=min(1000, len(rows)), fields=fields_asked)
            seconds, frame = timed(found.to_pandas)
            yield Row(f"`to_pandas` of {len(frame):,} hits with {name}", duration(seconds))
        with Database(folder, read_only=True) as reader:
            read = reader["rows"].search
            sides = [lambda i: read(queries[i], threads=1), lambda i: search(queries[half[i]])]
            ours, writer = in_turns(sides, range(100))
        yield costs("top 10 through a read-only opener", ours, "the writer", writer)


def blocklist(data: Data) -> Iterator[Row]:
    """Adding to a million 64-bit hashes, unless one lies within 6 bits."""
    rows, _, _ = data.load("phash64", 1_000_000)
    rng, ids = np.random.default_rng(1), count(len(rows))
    with _stored(rows, "hamming") as (collection, _):

        def apart(_: object) -> None:
            hash = rng.integers(256, size=(1, 8), dtype=np.uint8)
            if not collection.search(hash, k=1, max_distance=6).hits:
                collection.upsert(hash, [next(ids)])

        def together(size: int) -> None:
            hashes = rng.integers(256, size=(size, 8), dtype=np.uint8)
            collection.add_unless_near(hashes, [next(ids) for _ in hashes], None, 6)

        ours, plain = in_turns([together, apart], [1] * 300)
        yield costs("`add_unless_near` of one hash", ours, "a search and a write", plain)
        for size in int(25_000 * data.scale), int(100_000 * data.scale):
            yield Row(f"`add_unless_near` of {size:,} hashes in one call", duration(timed(together, size)[0]))


def substructures(data: Data) -> Iterator[Row]:
    """Twenty substructures, on one thread: the time of a pattern."""
    if not (data.folder and (path := data.folder / "chembl.smi").exists()):
        return
    smiles = [line.split()[0] for line in path.read_text().splitlines()]
    smiles = smiles[: int(len(smiles) * data.scale)]
    with TemporaryDirectory() as folder, Database(folder) as db:
        Path(folder, "some.smi").write_text("\n".join(smiles))
        db.import_file("rows", Path(folder, "some.smi"), fingerprint="pattern")
        collection, job = db["rows"], f"{len(smiles):,} molecules of ChEMBL"
        view, patterns = collection.view(), list(map(Pattern, PATTERNS))
        keys, screens = view.whole.keys(), [pattern.screens(2048) for pattern in patterns]
        fpsim, layouts = peers.FPSim2(view.vectors(keys)), peers.FPSim2.layout(np.concatenate(screens))

        def agree(ours: object, theirs: object) -> None:
            np.testing.assert_array_equal(ours, np.sort(theirs))

        def their_screen(i: int) -> np.ndarray:
            return SubstructureScreenout(layouts[i], fpsim.table, fpsim.starts[layouts[i, -1]], len(keys))

        ours, theirs = in_turns(
            [lambda i: screen(view, view.parts(None, None, None), screens[i])[0], their_screen], range(20), agree
        )
        yield faster(f"{job}, the screen", ours, "FPSim2", theirs)

        def search(i: int) -> list[int]:
            return [int(hit.id) for hit in collection.substructure(PATTERNS[i], fields=[], threads=1).hits]

        first = sum(timed(search, i)[0] for i in range(20)) / 20
        holders = {
            "molecules in memory": rdSubstructLibrary.MolHolder(),
            "pickles": rdSubstructLibrary.CachedMolHolder(),
        }
        bits = rdSubstructLibrary.PatternHolder()
        for molecule in map(Chem.MolFromSmiles, smiles):
            for holder in holders.values():
                holder.AddMol(molecule)
        for row in reorder(view.vectors(keys), "little"):  # RDKit made them for the import, which took minutes
            bits.AddFingerprint(DataStructs.CreateFromBinaryText(row.tobytes()))
        for name, holder in holders.items():
            matches = partial(rdSubstructLibrary.SubstructLibrary(holder, bits).GetMatches, numThreads=1, maxResults=-1)
            ours, theirs = in_turns(
                [search, lambda i, matches=matches: matches(patterns[i].query)], range(20), agree, 1
            )
            yield faster(f"{job}, the whole search", ours, f"RDKit's `SubstructLibrary` of {name}", theirs)
        yield Row(f"{job}, the whole search, the first time", duration(first))


TABLES = [searches, blocklist, substructures]
