"""flowjury serve"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from flowjury.cli.terminal import say
from flowjury.core.errors import needing_extra


def serve(
    *,
    store: Path,
    port: Annotated[int | None, Parameter(validator=validators.Number(gte=0, lte=65535))] = None,
) -> None:
    """Browse and triage stored incidents in a web console.

    The console listens on this machine only, and prints a link that holds a secret token. It
    keeps up with a running `watch`.

    ```
    flowjury detect conn.log --store site.db
    flowjury serve --store site.db
    ```

    Parameters
    ----------
    store
        The file that `detect --store` or `watch --store` wrote.
    port
        The port to listen on; 0 takes any free one. By default 8642, or a free one if that is
        in use.
    """
    with needing_extra("console"):
        from flowjury.console.server import run_console

    def announce(link: str) -> None:
        say(f"Serving {store}. Anyone on this machine with the link can triage. Ctrl-C stops it.")
        print(link, flush=True)

    run_console(store, port, announce)
