"""The `bitnear` command. Its modules import the engine and the client inside functions, so that it starts quickly."""

import io
import sys
from collections.abc import Callable, Sequence

import typer

from bitnear import BitnearError
from bitnear_server.cli import choosing, files, info, jobs, measures, search, serve
from bitnear_server.cli.output import say

COMMANDS: dict[str, Callable[..., None]] = {
    "serve": serve.serve,
    "search": search.search,
    "pairs": jobs.pairs,
    "clusters": jobs.clusters,
    "diverse": jobs.diverse,
    "import": files.import_file,
    "export": files.export_file,
    "info": info.info,
    "snapshot": files.snapshot,
    "restore": files.restore,
    "measures": measures.measures,
    "properties": measures.properties,
    "entropy": measures.entropy,
    "histogram": measures.histogram,
    "classify": choosing.classify,
    "evaluate": choosing.evaluate,
    "features": choosing.features,
    "bayes-error": choosing.bayes_error,
    "figures": choosing.figures,
}

app = typer.Typer(
    help="Exact nearest neighbours of binary vectors.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for _name, _command in COMMANDS.items():
    app.command(_name)(_command)


def run(arguments: Sequence[str]) -> int:
    """The exit status of a command line. Whatever the user can put right is one line on standard error."""
    try:
        return app(list(arguments) or ["--help"], prog_name="bitnear", standalone_mode=False) or 0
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
