"""`bitnear inspect`."""

from typing import Annotated, Any

import bitnear
from bitnear.arguments import json_text
from bitnear.options import ReadOptions
from bitnear_server.cli.flags import as_flags, option
from bitnear_server.cli.inputs import DataFile, input_path
from bitnear_server.cli.output import printable

_SHOWN_COLUMNS = 40
_SHOWN_DIGITS = 32


def inspect(
    file: DataFile, reading: ReadOptions, json: Annotated[bool, option("Print it all, as JSON.", "--json")] = False
) -> None:
    """Print how a file would be read: its columns, the choices made or still open, and its first rows.

    Nothing is written. The exit status is 1 if the file's start shows that an import would be refused.
    """
    found = bitnear.inspect_file(input_path(file), **reading)
    for line in [json_text("the answer", _as_json(found))] if json else _lines(found):
        print(printable(line))
    if found.problem:
        raise bitnear.InvalidInput(found.problem)


def _lines(found: bitnear.Inspection) -> list[str]:
    facts = {"format": found.format, "bits": found.bits, "fingerprint": found.fingerprint}
    columns = [f"{each.name} ({each.role}): {', '.join(each.examples)}" for each in found.columns[:_SHOWN_COLUMNS]]
    if len(found.columns) > _SHOWN_COLUMNS:
        columns.append(f"and {len(found.columns) - _SHOWN_COLUMNS:,} more")
    choices = [
        as_flags(f"`{each.option}` {'is open' if each.value is None else repr(each.value)}: {each.reason}")
        for each in found.choices
    ]
    rows = [
        f"{id}  {vector[:_SHOWN_DIGITS]}{'...' * (len(vector) > _SHOWN_DIGITS)}  {metadata}"[:200]
        for id, vector, metadata in found.rows
    ]
    lines = [f"{name}: {value}" for name, value in facts.items() if value is not None]
    for title, items in {"columns": columns, "choices": choices, "first rows": rows, "bad rows": found.skipped}.items():
        lines += [f"{title}:"] * bool(items) + [f"  {item}" for item in items]
    return lines


def _as_json(value: Any) -> Any:
    if hasattr(value, "_asdict"):
        return {name: _as_json(item) for name, item in value._asdict().items()}
    return list(map(_as_json, value)) if isinstance(value, list) else value
