"""`bitnear import`, `export`, `snapshot` and `restore`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from bitnear_server.cli import options
from bitnear_server.cli.output import progress_bar, report
from bitnear_server.cli.places import ApiKey, Data, Url, open_database

Snapshot = Annotated[Path, typer.Argument(metavar="FILE", help="The snapshot.")]


def import_file(
    name: options.Name,
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="npy, fps, csv, tsv, jsonl, smi or sdf; - for standard input.")
    ],
    data: Data = None,
    url: Url = None,
    api_key: ApiKey = None,
    format: options.Format = None,
    bits: options.Bits = None,
    bit_order: options.BitOrder = None,
    measure: options.Measure = None,
    beta: options.Beta = None,
    id_column: options.IdColumn = None,
    vector_column: options.VectorColumn = None,
    vector_form: options.VectorForm = None,
    fingerprint: options.Fingerprint = None,
    skip_invalid: options.SkipInvalid = False,
) -> None:
    """Add all of a file's rows to a collection, or none. A missing collection is made."""
    path = input_path(file)
    settings: dict[str, Any] = {"bits": bits, "bit_order": bit_order, "measure": measure, "beta": beta}
    with open_database(data, url, api_key, create=True) as db, progress_bar(f"Importing {file.name}") as progress:
        done = db.import_file(
            name,
            path,
            **settings,
            format=format,
            id_column=id_column,
            vector_column=vector_column,
            vector_form=vector_form,
            fingerprint=fingerprint,
            skip_invalid=skip_invalid,
            progress=progress,
        )
    report(done.notes, done.skipped)
    print(f"imported {_rows(done.imported)} into {name}" + (f", skipped {len(done.skipped):,}" if done.skipped else ""))


def export_file(
    name: options.Name,
    file: Annotated[
        Path, typer.Argument(metavar="[FILE]", help="npy, fps, csv, tsv or jsonl, perhaps .gz; - for standard output.")
    ] = Path("-"),
    data: Data = None,
    url: Url = None,
    api_key: ApiKey = None,
    format: options.Format = None,
) -> None:
    """Write a collection's rows as a file that imports again. Standard output gets JSON Lines by default."""
    printing = str(file) in ("-", "/dev/stdout")
    with open_database(data, url, api_key) as db, progress_bar(f"Exporting {name}", printing=printing) as progress:
        if printing:
            sys.stdout.buffer.writelines(db[name].export(format or "jsonl", progress))
            sys.stdout.flush()
        else:
            db[name].export_file(file, format, progress)


def snapshot(name: options.Name, file: Snapshot, data: Data = None, url: Url = None, api_key: ApiKey = None) -> None:
    """Save a collection, with its settings, as one file."""
    with open_database(data, url, api_key) as db, progress_bar(f"Saving {name}"):
        db[name].snapshot(file)


def restore(name: options.Name, file: Snapshot, data: Data = None, url: Url = None, api_key: ApiKey = None) -> None:
    """Make or replace a collection from a snapshot."""
    file.stat()
    with open_database(data, url, api_key, create=True) as db, progress_bar(f"Restoring {name}") as progress:
        count = len(db.restore(name, file, progress))
    print(f"restored {_rows(count)} into {name}")


def input_path(file: Path) -> Path:
    """A file that exists, or standard input for "-"."""
    path = Path("/dev/stdin") if str(file) == "-" else file
    path.stat()
    return path


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"
