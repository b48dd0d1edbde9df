"""The entry point: the table of commands, and how every run ends."""

import gc
import logging
import os
import signal
import sys

from cyclopts import App, CycloptsError, Parameter

from flowjury.cli.terminal import Say, say
from flowjury.core.errors import FlowjuryError

# Each is the function of that name in the module of that name, imported only when it is run.
COMMANDS = {
    "detect": "Say which hosts look compromised, and why.",
    "watch": "Follow a live log and report incidents as they happen.",
    "serve": "Browse and triage stored incidents in a web console.",
    "baseline": "Learn what is usual for each host.",
    "convert": "Write flows as CSV, JSONL, Parquet or a Zeek log.",
    "train": "Learn a model from labelled flows or a table.",
    "classify": "Give every row a model's verdict.",
    "evaluate": "Measure a model, or the whole detector, against labels.",
    "inspect": "Show what a model is and how it scored.",
    "reproduce": "Run the study of one of the two papers.",
}

EXAMPLES = """\
```
flowjury detect conn.log
flowjury detect capture.pcap --report incidents.html
flowjury watch /opt/zeek/logs/current --store site.db
flowjury train labelled.csv --label class -o site.fjm
```
"""


def build_app(chosen: str | None = None) -> App:
    app = App(
        name="flowjury",
        help=f"Find compromised hosts in flow logs and packet captures.\n\n{EXAMPLES}",
        version=lambda: sys.modules["flowjury"].__version__,
        default_parameter=Parameter(negative=()),
        result_action="return_value",
        print_error=False,
        exit_on_error=False,
        suppress_keyboard_interrupt=False,
    )
    for place, (name, summary) in enumerate(COMMANDS.items()):
        # A summary given here hides the command's own help, which has its examples.
        listed = None if name == chosen else summary
        app.command(f"flowjury.cli.{name}:{name}", name=name, help=listed, sort_key=place)
    app.register_install_completion_command()
    return app


def main(arguments: list[str]) -> int:
    """Run one command and give its exit status."""
    try:
        status = build_app(next(iter(arguments), None))(arguments)
        sys.stdout.flush()
    except (FlowjuryError, CycloptsError) as error:
        say(f"flowjury: {error}")
        return 2
    except BrokenPipeError:
        # Python flushes standard output again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + 13
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        say(f"flowjury: {place}{error.strerror or error}")
        return 2
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return status or 0


def run() -> None:
    # A polite kill unwinds like Ctrl-C, so that it leaves no half-written file either.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    logging.basicConfig(format="%(message)s", handlers=[Say()])
    logging.getLogger("flowjury").setLevel(logging.INFO)
    status = main(sys.argv[1:])
    gc.freeze()  # or the interpreter would search them all once more as it exits
    sys.exit(status)
