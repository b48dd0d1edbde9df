"""Following a log file or a folder through its rotations, so that each row is read once."""

import logging
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import polars as pl

from flowjury.core.errors import InputError
from flowjury.core.tally import Tally
from flowjury.flows.errors import NoFlowsError
from flowjury.flows.layout import Layout
from flowjury.flows.names import NAME_FORMATS, log_kind
from flowjury.flows.parser import TextReader
from flowjury.live.feed import Arrival
from flowjury.live.files import File, Identity, identity_of
from flowjury.live.logs import FLOWS, Log
from flowjury.live.places import Found, Places, family_of
from flowjury.store.database import Store
from flowjury.store.watching import read_position, read_state, save_positions, save_state

logger = logging.getLogger(__name__)

SCAN_SECONDS = 10.0  # between scans when no folder has changed
SETTLED_SECONDS = 60.0  # after which a rotated file is taken to be complete
TURN_ROWS = 100_000  # after which no further file is read in that turn
MOST_OPEN = 64  # the files changed last are checked at every turn, the others at every scan


class Follower:
    def __init__(
        self,
        path: Path,
        store: Store,
        tally: Tally,
        text_reader: Callable[[str, dict[str, Any] | None], TextReader],
        *,
        retain_hours: int,
        once: bool,
        resumable: bool,
    ) -> None:
        self._path, self._store, self._tally, self._text_reader = path, store, tally, text_reader
        self._reach, self._once, self._resumable = retain_hours * 3600, once, resumable
        self._places = Places(path, store.path)
        self._files: dict[Identity, File] = {}
        self._logs: dict[str, Log] = {}
        self._active: list[File] = []  # in the order of their rows' times
        self._latest: set[File] = set()
        self._next_scan = 0.0
        self._state_name = f"files {str(path.absolute())!a}"
        state = read_state(store).get(self._state_name)
        self._layouts: dict[str, Layout] = {
            family: Layout(**layout | {"columns": tuple(layout["columns"])})
            for family, layout in (state["layouts"] if state else {}).items()
        }
        # Files that were last written before this are history.
        self._since: float = state["since"] if state else self._latest_write() - self._reach
        self._scan()
        if not state and self._places.left_out and not self._has_flows():
            self._since = 0.0  # the latest file was no log
            self._scan()
        if not state and self._places.left_out:
            tally.note(f"Left out files last written over {retain_hours} h before the latest one.")
        self._check_start(known=state is not None)

    def read(self) -> Arrival:
        arrival = Arrival()
        scanned = self._once or time.monotonic() >= self._next_scan or self._places.changed()
        if scanned and not (self._once and any(file.unread for file in self._active)):
            self._scan()
        for file in self._active:
            file.see()
        if not all(file.examined for file in self._active):
            self._examine()
        busy = [file for file in self._active if file.opening and file.unread]
        for file in busy:
            arrival.more |= (behind := self._read(file, arrival)) or file.unread
            if behind or sum(map(len, arrival.flows + arrival.names)) >= TURN_ROWS:
                arrival.more = True
                break  # later logs wait, so that hours arrive in order
        if scanned and not (arrival.more or self._places.changed()):
            self._settle(arrival, time.time())
            if self._once and not busy:
                self._end(arrival)
        arrival.more |= self._once
        return arrival

    def stop(self) -> Arrival:
        return Arrival()

    def backlog(self) -> int:
        return sum(
            max(file.status.st_size - (0 if file.packed else self._log(file).fed), 0)
            for file in self._active
            if file.opening and file.unread
        )

    def save(self, store: Store) -> None:
        changed = {key: log for key, log in self._logs.items() if log.changed}
        save_positions(store, {key: log.position for key, log in changed.items()})
        layouts = {family: asdict(layout) for family, layout in self._layouts.items()}
        save_state(store, {self._state_name: {"since": self._since, "layouts": layouts}})
        for log in changed.values():
            log.changed = False

    def close(self) -> None:
        for file in self._files.values():
            file.close()

    def _latest_write(self) -> float:
        now = time.time()
        found = self._places.scan(now - self._reach) or self._places.scan(0)
        return min(max((status.st_mtime for status in found.values()), default=now), now)

    def _has_flows(self) -> bool:
        return any(file.opening and file.opening.kind == FLOWS for file in self._files.values())

    def _check_start(self, known: bool) -> None:
        """Refuse what can never give a flow, and say so where there is none yet."""
        for file in self._files.values():
            if file.path == self._path and file.fault:
                raise file.fault
        if self._has_flows():
            return
        if not (known or self._path.exists()):
            raise InputError(self._path, "there is no such file or folder")
        if self._once and not known:
            raise InputError(self._path, "there are no rows of a flow log here")
        logger.warning("%s has no rows of a flow log yet.", self._path)

    def _scan(self) -> None:
        self._next_scan = time.monotonic() + SCAN_SECONDS
        now = time.time()
        present = self._take_in(self._places.scan(self._since))
        self._examine()
        for identity, file in list(self._files.items()):
            # A file that was moved away may still be written to, through a descriptor.
            lingers = file.is_open and (file.unread or not _settled(file, now))
            if identity not in present and not lingers:
                self._files.pop(identity).close()
        self._arrange()

    def _take_in(self, found: Found) -> set[Identity]:
        present = set()
        for path, status in found.items():
            if (identity := identity_of(status)) not in present:
                present.add(identity)
                file = self._files.setdefault(identity, File(path, status))
                file.see(status, path)
        return present

    def _examine(self) -> None:
        files = [file for file in self._files.values() if not file.examined]
        for file in sorted(files, key=lambda each: each.status.st_mtime):
            self._identify(file)
            if len(files) > MOST_OPEN:
                file.close()
        for file in files:
            if file.fault and family_of(file.path) in self._layouts:
                self._identify(file)  # the header may have been in a later file
            if file.fault and not isinstance(file.fault, NoFlowsError):
                self._pass_over(file, file.fault)
        self._arrange()

    def _identify(self, file: File) -> None:
        family = family_of(file.path)
        earlier, kind = self._layouts.get(family), log_kind(file.path)
        file.examine(None if earlier and earlier.format in NAME_FORMATS else earlier, FLOWS)
        if file.fault and kind in NAME_FORMATS and file.path != self._path:
            file.examine(earlier, kind)
        if file.opening:
            self._layouts[family] = file.opening.layout
        elif file.fault:
            file.close()

    def _pass_over(self, file: File, fault: InputError) -> None:
        """A folder holds other things too. Speak of a file only if it may have had flows."""
        if file.path == self._path and not self._layouts:
            raise fault
        if family_of(file.path) in (*self._layouts, "conn", "eve"):
            self._tally.note(f"Passed over {fault}.")

    def _arrange(self) -> None:
        hopeful = [file for file in self._files.values() if not file.fault]
        plain = sorted(
            (file for file in hopeful if not file.packed), key=lambda file: -file.status.st_mtime
        )
        latest = plain[:MOST_OPEN]
        active = {*latest, *(file for file in hopeful if file.unread)}
        for file in hopeful:
            if file not in active:
                file.close()
        for file in latest:
            file.keep_open()
        self._latest = set(latest)
        self._active = sorted(
            active,
            key=lambda file: (file.opening.start if file.opening else 0, file.packed, file.path),
        )

    def _log(self, file: File) -> Log:
        assert file.opening
        if (key := file.opening.key) not in self._logs:
            position = read_position(self._store, key)
            self._logs[key] = Log(str(file.path), file.opening, position, self._text_reader)
        return self._logs[key]

    def _read(self, file: File, arrival: Arrival) -> bool:
        """Read one block. True if the file has more that its log needs."""
        log = self._log(file)
        if data := file.read(log):
            _hand_on(log, log.feed(data), arrival)
        if file.fault:
            self._pass_over(file, file.fault)
        elif not file.opening:  # truncated, so the rest of its log is in a copy
            self._next_scan, arrival.more = 0.0, True
            return True
        elif not file.unread and file not in self._latest:
            file.close()
        return file.unread and (bool(data) or not log.caught_up)

    def _settle(self, arrival: Arrival, now: float) -> None:
        """With everything read: complete the logs that have gone quiet, and forget what is gone."""
        for key, files in self._holders().items():
            log = self._logs[key]
            if not (files or log.changed or log.half_line):
                del self._logs[key]
            elif all(_settled(file, now) for file in files):
                self._complete(log, files, arrival, final=False)
        written = max((file.status.st_mtime for file in self._latest), default=0)
        self._since = max(self._since, min(written, now) - self._reach)

    def _end(self, arrival: Arrival) -> None:
        for key, files in self._holders().items():
            self._complete(log := self._logs[key], files, arrival, final=not self._resumable)
            if log.half_line and not any(file.damage for file in files):
                self._tally.note(f"The last line of {log.name} is read once it has a newline.")
        arrival.ended = True

    def _holders(self) -> dict[str, list[File]]:
        holders: dict[str, list[File]] = {key: [] for key in self._logs}
        for file in self._files.values():
            if file.opening and file.opening.key in holders:
                holders[file.opening.key].append(file)
        return holders

    def _complete(self, log: Log, files: list[File], arrival: Arrival, final: bool) -> None:
        if files and all(file.damage for file in files):
            self._tally.note(f"{files[0].damage}; the rows before that were read.")
        elif log.half_line and (final or all(map(self._is_rotated, files))):
            _hand_on(log, log.finish(), arrival)
        _hand_on(log, log.flush(), arrival)

    def _is_rotated(self, file: File) -> bool:
        return file.packed or any(
            family_of(other.path) == family_of(file.path)
            and other.status.st_mtime > file.status.st_mtime
            for other in self._latest
        )


def _settled(file: File, now: float) -> bool:
    return now - file.status.st_ctime > SETTLED_SECONDS


def _hand_on(log: Log, frames: list[pl.DataFrame], arrival: Arrival) -> None:
    (arrival.flows if log.opening.kind == FLOWS else arrival.names).extend(frames)
