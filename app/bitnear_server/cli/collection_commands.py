"""`bitnear import`, `export`, `create`, `configure`, `snapshot`, `restore`, `info` and `check`."""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

import bitnear
from bitnear.options import (
    MAX_SKIPPED_BY_SERVER,
    Beta,
    Bits,
    Dimensions,
    Filter,
    FingerprintName,
    ImportOptions,
    MeasureName,
    PackedOrder,
    StoredPrecision,
)
from bitnear_server.cli.flags import option
from bitnear_server.cli.inputs import CollectionName, DataFile, Location, input_path, open_database
from bitnear_server.cli.output import print_csv, progress_bar, report, say

OneOrAll = Annotated[str | None, typer.Argument(metavar="[COLLECTION]", help="By default, all of them.")]
SnapshotFile = Annotated[Path, typer.Argument(metavar="FILE", help="The snapshot; - for standard input or output.")]


def import_file(
    name: CollectionName,
    file: DataFile,
    location: Location,
    options: ImportOptions,
) -> None:
    """Add all of a file's rows to a collection, or none. A missing collection is made."""
    path = input_path(file)
    with open_database(location, create=True) as db, progress_bar(f"Importing {file.name}") as progress:
        done = db.import_file(name, path, progress=progress, **options)
    report(done.notes, done.skipped)
    cut = len(done.skipped) == MAX_SKIPPED_BY_SERVER and not isinstance(db, bitnear.Database)
    skipped = f", skipped {'at least ' * cut}{len(done.skipped):,}" if done.skipped else ""
    print(f"imported {_rows(done.imported)} into {name}{skipped}")


def create(
    name: CollectionName,
    bits: Bits,
    fingerprint: FingerprintName,
    dimensions: Dimensions,
    precision: StoredPrecision,
    bit_order: PackedOrder,
    measure: MeasureName,
    beta: Beta,
    location: Location,
) -> None:
    """Make an empty collection of --bits, a --fingerprint or --dimensions, and print its settings as CSV."""
    with open_database(location, create=True) as db:
        print_csv(
            bitnear.Info._fields,
            [
                db.create(
                    name,
                    bits,
                    measure,
                    beta,
                    bit_order,
                    fingerprint=fingerprint,
                    dimensions=dimensions,
                    precision=precision,
                ).info()
            ],
        )


def configure(
    name: CollectionName, bit_order: PackedOrder, measure: MeasureName, beta: Beta, location: Location
) -> None:
    """Change a collection's default measure or beta, or state its bit order, and print its settings as CSV."""
    with open_database(location, writing=True) as db:
        print_csv(bitnear.Info._fields, [db[name].configure(measure, beta, bit_order)])


def export_file(
    name: CollectionName,
    file: Annotated[
        Path,
        typer.Argument(
            metavar="[FILE]", help="npy, fps, csv, tsv, jsonl, parquet, smi or sdf, perhaps .gz; - for standard output."
        ),
    ] = Path("-"),
    *,
    filter: Filter,
    location: Location,
    format: Annotated[str | None, option("By default, what the file's name says.", metavar="NAME")] = None,
) -> None:
    """Write a collection's rows as a file that imports again. Standard output gets JSON Lines by default."""
    printing = str(file) in ("-", "/dev/stdout")
    with open_database(location) as db, progress_bar(f"Exporting {name}", printing=printing) as progress:
        if printing:
            sys.stdout.buffer.writelines(db[name].export(format or "jsonl", progress, filter=filter))
            sys.stdout.flush()
        else:
            db[name].export_file(file, format, progress, filter=filter)


def snapshot(name: CollectionName, file: SnapshotFile, location: Location) -> None:
    """Save a collection, with its settings, as one file."""
    printing = str(file) in ("-", "/dev/stdout")
    with open_database(location) as db, progress_bar(f"Saving {name}"), TemporaryDirectory() as folder:
        db[name].snapshot(path := Path(folder, "snapshot") if printing else file)
        if printing:
            with path.open("rb") as saved:
                shutil.copyfileobj(saved, sys.stdout.buffer)
            sys.stdout.flush()


def restore(name: CollectionName, file: SnapshotFile, location: Location) -> None:
    """Make or replace a collection from a snapshot."""
    from bitnear_server.cli.libraries import rereadable

    with (
        rereadable(input_path(file)) as path,
        open_database(location, create=True) as db,
        progress_bar(f"Restoring {name}") as progress,
    ):
        count = len(db.restore(name, path, progress))
    print(f"restored {_rows(count)} into {name}")


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"


def info(name: OneOrAll = None, *, location: Location) -> None:
    """Print the settings and row count of collections, as CSV."""
    with open_database(location) as db:
        print_csv(bitnear.Info._fields, db.collections() if name is None else [db[name].info()])


def check(
    name: OneOrAll = None,
    *,
    mend: Annotated[bool, option("Put damaged rows right from their copies in sound segments.", "--mend")] = False,
    drop: Annotated[bool, option("As --mend, and leave out the rows that have no sound copy.", "--drop")] = False,
    location: Location,
) -> None:
    """Read all that collections store, and print the damaged rows as CSV. Ends with status 1 if damage remains."""
    with open_database(location, writing=mend or drop) as db:
        reports = {}
        for each in db.names() if name is None else [name]:
            with progress_bar(f"Checking {each}") as progress:
                reports[each] = db.mend(each, drop, progress) if mend or drop else db.check(each, progress)
    rows = []
    for each, found in reports.items():
        say(f"{each}: {'; '.join(found.problems) or 'sound'}" + ": mended" * (found.sound and bool(found.problems)))
        rows += [(each, id, "mended" if found.sound else "mendable") for id in found.mendable]
        rows += [(each, id, "dropped" if found.sound else "lost") for id in found.lost]
    print_csv(("collection", "id", "state"), rows)
    if damaged := [each for each, found in reports.items() if not found.sound]:
        advice = "restore from a snapshot, or give --drop" if mend else "give --mend, or restore from a snapshot"
        raise bitnear.Damaged(f"damage remains in {', '.join(damaged)}: {advice}")
