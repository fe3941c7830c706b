"""Where the collections are: a data folder or a server. Both have the same methods, so no command tells them apart."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

from bitnear import InvalidInput, NotFound
from bitnear_server.cli.options import option

if TYPE_CHECKING:
    from bitnear import Database

# These two variables are read below, since either flag must override both of them.
Data = Annotated[Path | None, option("The data folder.  [env var: BITNEAR_DATA; default: data]", metavar="FOLDER")]
Url = Annotated[
    str | None, option("A server, instead of a folder.  [env var: BITNEAR_URL]", None, "--url", metavar="URL")
]
ApiKey = Annotated[str | None, option("The server's key.", "API_KEY", metavar="KEY")]


def open_database(data: Path | None, url: str | None, api_key: str | None, *, create: bool = False) -> "Database":
    """The database or client, to use in a `with`. A missing folder is made only with `create`."""
    if data and url:
        raise InvalidInput("give --data or --url, not both")
    if not data and (url := url or os.environ.get("BITNEAR_URL")):
        from bitnear_client import Client

        return cast("Database", Client(url, api_key))
    data = data or Path(os.environ.get("BITNEAR_DATA") or "data")
    if not create and not data.is_dir():
        raise NotFound(f"there is no data folder {str(data)!r}: give --data or --url")
    from bitnear import Database

    return Database(data)
