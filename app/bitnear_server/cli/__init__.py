"""The `bitnear` command. Its modules import the engine and the client inside functions, so that it starts quickly."""

import io
import sys
from collections.abc import Callable, Sequence

import typer

from bitnear import BitnearError
from bitnear_server.cli import (
    collection_commands,
    inspect_command,
    job_commands,
    measure_commands,
    row_commands,
    search_commands,
    serve_command,
    study_commands,
)
from bitnear_server.cli.flags import with_flags
from bitnear_server.cli.output import say

COMMANDS: dict[str, Callable[..., None]] = {
    "serve": serve_command.serve,
    "search": search_commands.search,
    "substructure": search_commands.substructure,
    "recall": search_commands.recall,
    "pairs": job_commands.pairs,
    "clusters": job_commands.clusters,
    "diverse": job_commands.diverse,
    "import": collection_commands.import_file,
    "inspect": inspect_command.inspect,
    "create": collection_commands.create,
    "configure": collection_commands.configure,
    "get": row_commands.get,
    "count": row_commands.count,
    "update": row_commands.update,
    "add-unless-near": row_commands.add_unless_near,
    "export": collection_commands.export_file,
    "info": collection_commands.info,
    "check": collection_commands.check,
    "snapshot": collection_commands.snapshot,
    "restore": collection_commands.restore,
    "measures": measure_commands.measures,
    "properties": measure_commands.properties,
    "entropy": measure_commands.entropy,
    "histogram": measure_commands.histogram,
    "classify": study_commands.classify,
    "evaluate": study_commands.evaluate,
    "features": study_commands.features,
    "bayes-error": study_commands.bayes_error,
    "figures": study_commands.figures,
}


def _app(arguments: Sequence[str]) -> typer.Typer:
    """Only the command that is named gets its flags, since making them all would double the time to start."""
    app = typer.Typer(
        help="Exact nearest neighbours of binary vectors.",
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    for name, command in COMMANDS.items():
        app.command(name, help=command.__doc__)(with_flags(command) if name in arguments else lambda: None)
    return app


def run(arguments: Sequence[str]) -> int:
    """The exit status of a command line. Whatever the user can put right is one line on standard error."""
    try:
        return _app(arguments)(list(arguments) or ["--help"], prog_name="bitnear", standalone_mode=False) or 0
    except typer.TyperException as error:
        message, status = error.format_message(), error.exit_code
    except BitnearError as error:
        message, status = str(error), 1
    except OSError as error:
        message, status = f"{error.filename}: {error.strerror}" if error.filename else str(error), 1
    say(f"error: {message}")
    return status


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="\n")
    sys.exit(run(sys.argv[1:]))
