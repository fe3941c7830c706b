"""`bitnear info`."""

from typing import Annotated

import typer

from bitnear_server.cli.output import print_csv
from bitnear_server.cli.places import ApiKey, Data, Url, open_database


def info(
    name: Annotated[str | None, typer.Argument(metavar="[COLLECTION]", help="By default, all of them.")] = None,
    data: Data = None,
    url: Url = None,
    api_key: ApiKey = None,
) -> None:
    """Print the settings and row count of collections, as CSV."""
    from bitnear import Info

    with open_database(data, url, api_key) as db:
        print_csv(Info._fields, db.collections() if name is None else [db[name].info()])
