"""flowjury.watch"""

import logging
import os
import tempfile
from collections.abc import Generator, Iterable
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from threading import Event
from typing import Any, Literal

from flowjury.api.detect import PathLike, load_settings
from flowjury.core.errors import FlowjuryError, InputError
from flowjury.core.tally import Tally
from flowjury.core.wording import counted
from flowjury.detection.baseline import Baseline
from flowjury.detection.incident import SEVERITIES, Severity
from flowjury.detection.settings import Settings
from flowjury.flows.parser import TextReader
from flowjury.flows.sources import Source, local_path
from flowjury.live.events import Events
from flowjury.live.feed import Input
from flowjury.live.follower import Follower
from flowjury.live.health import Health
from flowjury.live.memory import Memory
from flowjury.live.metrics import Metrics
from flowjury.live.pipe import Pipe
from flowjury.live.watcher import Watcher
from flowjury.live.webhook import Target, Webhook
from flowjury.outputs.incidents import RECORDS
from flowjury.packets.containers import is_capture
from flowjury.rules.rules import Rules
from flowjury.scoring.model import Model
from flowjury.store.database import Store
from flowjury.store.incidents import Change
from flowjury.store.outbox import queue_length
from flowjury.store.watching import only_watcher, read_state, save_state

logger = logging.getLogger(__name__)

MOST_HOURS = 24 * 60  # well within the time for which the store remembers a log as read


def watch(
    input: PathLike,
    *,
    store: PathLike | None = None,
    home: str | Iterable[str] = (),
    model: Model | PathLike | None = None,
    baseline: Baseline | PathLike | None = None,
    rules: Rules | PathLike | None = None,
    min_severity: Severity = "low",
    timezone: str = "UTC",
    retain: int = 48,
    silence: float = 300,
    once: bool = False,
    webhook: str | None = None,
    webhook_format: Literal["jsonl", "eve", "ecs"] = "jsonl",
    metrics: str | int | None = None,
    metrics_file: PathLike | None = None,
    stop: Event | None = None,
    tally: Tally | None = None,
) -> Generator[Change, None, None]:
    """Follow a log, a folder of logs or "-", and yield each `Change(event, incident, before)`.

    The options are those of `flowjury watch`. It ends when a pipe does, when `stop` is set or the
    generator is closed, or with `once` when everything is read. Nothing is read while the caller
    holds an event.
    """
    if min_severity not in SEVERITIES:
        raise FlowjuryError(f"min_severity is one of {', '.join(SEVERITIES)}")
    if webhook_format not in RECORDS:
        raise FlowjuryError(f"webhook_format is one of {', '.join(RECORDS)}")
    if not 1 <= retain <= MOST_HOURS:
        raise FlowjuryError(f"retain takes 1 to {MOST_HOURS:,} hours")
    if not silence > 0:
        raise FlowjuryError("silence takes a number of seconds above 0")
    if not os.fspath(input):
        raise FlowjuryError("the input's name is empty")
    tally = tally or Tally()
    target = None if webhook is None else Target.parse(webhook)
    settings = load_settings(home=home, model=model, baseline=baseline, rules=rules)
    lasting = store is not None
    with ExitStack() as stack:
        if store is None:
            store = Path(stack.enter_context(tempfile.TemporaryDirectory("-flowjury")), "watch.db")
        database = stack.enter_context(Store(store))
        stack.enter_context(only_watcher(database))
        memory = Memory(database, settings, retain, lasting)

        def reader(name: str, account: Tally, state: dict[str, Any] | None = None) -> TextReader:
            columns = memory.intake.columns
            return TextReader(name, account, timezone=timezone, columns=columns, state=state)

        reader("", Tally())  # refuses a bad zone now, and not when the first row comes
        source: Input
        if stream := _stream(input):
            source = Pipe(stream, database, tally, lambda account: reader(stream.name, account))
        else:
            source = Follower(
                local_path(input),
                database,
                tally,
                lambda name, state: reader(name, tally, state),
                retain_hours=retain,
                once=once,
                resumable=lasting,
            )
        stack.callback(source.close)
        _note_home(database, settings, tally)
        figures = hook = None
        if metrics is not None or metrics_file is not None:
            file = None if metrics_file is None else Path(metrics_file)
            figures = Metrics(None if metrics is None else str(metrics), file)
            stack.callback(figures.close)
        if target:
            stack.callback(_note_unposted, database, tally, lasting)
            hook = stack.enter_context(closing(Webhook(target, webhook_format, database.path)))
        name = stream.name if stream else os.fspath(input)
        health = Health(name, database, tally, silence)
        events = Events(database, min_severity, hook)
        watcher = Watcher(source, database, memory, health, events, figures, tally)
        logger.info("Watching %s.", name)
        yield from watcher.run(stop or Event())
        if memory.calendar.is_empty and not (stop and stop.is_set()):
            why = " ".join(tally.lines()[1 : 1 + len(tally.skipped)])
            raise InputError(name, f"no flows could be read. {why}".strip())


def _stream(input: PathLike) -> Source | None:
    """The input, if it is one to read to its end and not to follow."""
    if os.fspath(input) == "-":
        return Source("standard input")
    path = local_path(input)
    source = Source(os.fspath(input), path)
    if path.is_file():
        with suppress(InputError):  # following it will say what is wrong
            return source if is_capture(source.head()) else None
    return source if path.exists() and not (path.is_dir() or path.is_file()) else None


def _note_home(store: Store, settings: Settings, tally: Tally) -> None:
    home = sorted(map(str, settings.home.networks))
    if read_state(store).get("home", home) != home:
        tally.note("The home networks have changed. Stored flows keep the old until they age out.")
    save_state(store, {"home": home})


def _note_unposted(store: Store, tally: Tally, lasting: bool) -> None:
    if count := queue_length(store, "webhook"):
        fate = "the store keeps them for the next run" if lasting else "--store would keep them"
        tally.note(f"The webhook has not had {counted(count, 'event')}; {fate}.")
