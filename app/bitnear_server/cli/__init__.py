"""The `bitnear` command. Its modules import the engine inside functions, so that it starts quickly."""

import sys

import typer

from bitnear import BitnearError
from bitnear_server.cli import serve

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
app.callback()(lambda: None)
app.command("serve")(serve.serve)


def main() -> None:
    try:
        app(prog_name="bitnear")
    except BitnearError as error:
        sys.exit(f"error: {error}")
