"""`bitnear serve`."""

import gc
import shlex
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from bitnear_server.server import Server

_SWITCH_SECONDS = 0.0002
_RARE = 1000
_OPEN_FILES = 65_536


def serve(
    data: Annotated[Path | None, typer.Option(help="The folder of the collections.", show_default="data")] = None,
    host: Annotated[
        str | None, typer.Option(help="Any address but loopback needs a key.", show_default="127.0.0.1")
    ] = None,
    port: Annotated[int | None, typer.Option(help="0 picks a free one.", show_default="8000")] = None,
    demo: Annotated[bool | None, typer.Option(help="Add a collection of handwritten digits.")] = None,
    read_only: Annotated[bool | None, typer.Option(help="Read a folder that another process may write.")] = None,
    access_log: Annotated[bool | None, typer.Option(help="Log every request.")] = None,
    ray_address: Annotated[
        str | None, typer.Option(help="The host:port of a Ray cluster, whose nodes then hold the segments.")
    ] = None,
) -> None:
    """Run the REST service. Each option is also a variable, such as BITNEAR_PORT; so are the keys and limits."""
    from bitnear_server.configuration import Configuration
    from bitnear_server.logs import start_logging
    from bitnear_server.server import Server

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    # A search gives up the GIL several times, and beside a busy job each return would wait for the default 5 ms.
    sys.setswitchinterval(_SWITCH_SECONDS)
    settings = Configuration.load(
        data=data, host=host, port=port, demo=demo, read_only=read_only, access_log=access_log, ray_address=ray_address
    )
    _allow_many_connections()
    server = Server(settings, _on_ready)
    start_logging(server.service.gate.keys)
    server.run()


def _allow_many_connections() -> None:
    """The usual limit of 1,024 open files is only a soft one."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard % 2**63, _OPEN_FILES)), hard))


def _on_ready(server: Server) -> None:
    gc.freeze()  # or each full collection would walk Numba's heap, while searches wait
    gc.set_threshold(*gc.get_threshold()[:2], _RARE)  # one that comes while a large body is held takes 60 ms
    _greet(server)


def _greet(server: Server) -> None:
    """Say where the service is and, of a key, only where it is kept."""
    gate = server.service.gate
    lines = [f"bitnear is ready at {server.url}", f"Docs: {server.url}/docs"]
    if gate.key_file:
        lines.append(f"The key is in {gate.key_file}")
    if server.service.configuration.demo:
        key = f"$(cat {shlex.quote(str(gate.key_file))})" if gate.key_file else "$BITNEAR_API_KEY"
        header = f' -H "Authorization: Bearer {key}"' if gate.keys else ""
        lines.append(f"""Try:  curl {server.url}/collections/digits/search{header} -d '{{"id": "0", "k": 3}}'""")
    print(*lines, sep="\n", flush=True)
