"""flowjury watch"""

import signal
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from threading import Event
from typing import Annotated

from cyclopts import Parameter

from flowjury.cli.options import Judging
from flowjury.cli.terminal import say
from flowjury.core.tally import Tally

_DEFAULTS = Judging()
_ECHO_SECONDS = 0.5  # `timeout` and `sudo` deliver one signal twice


def watch(
    input: Annotated[str, Parameter(name="INPUT", allow_leading_hyphen=True)],
    /,
    *,
    options: Judging = _DEFAULTS,
    store: Path | None = None,
    retain: int = 48,
    silence: float = 300,
    once: bool = False,
    webhook: Annotated[str | None, Parameter(env_var="FLOWJURY_WEBHOOK")] = None,
    metrics: str | None = None,
    metrics_file: Path | None = None,
) -> None:
    """Follow a live log and report incidents as they happen.

    An incident is printed when it is opened, changes severity or is withdrawn. The table shows
    those of medium severity or worse, unless --min-severity says otherwise.

    ```
    flowjury watch /opt/zeek/logs/current --store site.db --rules site.toml
    flowjury watch /var/log/suricata/eve.json --format eve --webhook https://example.com/hook
    tcpdump -i eth0 -U -w - | flowjury watch -
    ```

    Parameters
    ----------
    input
        A flow log or a folder of them, followed through rotation; or - for standard input.
    store
        Keep incidents, read positions and the detector's state in this SQLite file, for
        `flowjury serve` and so that a restart goes on where it stopped.
    retain
        Judge this many hours of traffic together, and forget what is older.
    silence
        Warn when no row has come for this many seconds.
    once
        Stop when everything that is there now has been read.
    webhook
        Also post each event to this URL, as JSON.
    metrics
        Serve Prometheus metrics on this port of the loopback interface, or on HOST:PORT.
    metrics_file
        Write Prometheus metrics to this file, for the node exporter's textfile collector.
    """
    stop, tally, format = Event(), Tally(), options.format
    with _stopping(stop):
        from flowjury.api import watch as api
        from flowjury.live.events import as_seen
        from flowjury.outputs.incidents import EventWriter

        writer = EventWriter(format, sys.stdout, explain=options.explain)
        shown = options.min_severity or ("medium" if format == "table" else "low")
        changes = api.watch(
            input,
            store=store,
            home=options.home,
            model=options.model,
            baseline=options.baseline,
            rules=options.rules,
            min_severity=options.min_severity or "low",
            timezone=options.timezone,
            retain=retain,
            silence=silence,
            once=once,
            webhook=webhook or None,
            webhook_format=format if format == "eve" or format == "ecs" else "jsonl",
            metrics=metrics,
            metrics_file=metrics_file,
            stop=stop,
            tally=tally,
        )
        with closing(changes):
            for change in changes:
                if seen := as_seen(change, shown):
                    writer.write(seen.event, seen.incident)
    say(tally.lines())


@contextmanager
def _stopping(stop: Event) -> Iterator[None]:
    """The first SIGINT or SIGTERM asks for a clean stop; a second interrupts that."""

    times: list[float] = []

    def handle(*_: object) -> None:
        times.append(time.monotonic())
        if len(times) == 1:
            stop.set()
        elif times[-1] - times[0] > _ECHO_SECONDS:
            raise KeyboardInterrupt

    before = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
