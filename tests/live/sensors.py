"""A sensor that writes and rotates logs as real ones do, and ways to watch it."""

import gzip
import json
import shutil
import subprocess
import threading
import time
from functools import cache
from pathlib import Path

from flowjury.api.watch import watch
from flowjury.core.tally import Tally
from flowjury.store.database import Store
from tests.incident_examples import read_incidents

PATIENCE_SECONDS = 120  # a first run compiles
START = 1_772_528_400
FIELDS = "ts uid id.orig_h id.orig_p id.resp_h id.resp_p proto conn_state orig_pkts resp_pkts"
HEADER = b"#separator \\x09\n#path\tconn\n#fields\t" + FIELDS.replace(" ", "\t").encode() + b"\n"


def row(ts, uid, host="10.0.0.5", peer="198.51.100.7", port=443, answered=True):
    ending = ("SF", 9, 9) if answered else ("S0", 1, 0)
    cells = (f"{ts:.6f}", uid, host, 40000, peer, port, "tcp", *ending)
    return "\t".join(map(str, cells)).encode() + b"\n"


def ordinary(count, first=0, start=START):
    """Answered flows on no timer, each with its own uid."""
    numbers = range(first, first + count)
    return b"".join(row(start + n * n * 0.618 % 300, f"C{n}") for n in numbers)


def scan(host="10.0.0.66", start=START, targets=1000):
    return b"".join(
        row(start + n / 50, f"S{n}", host, f"45.{n % 250}.{n // 250}.{n % 199 + 1}", 23, False)
        for n in range(targets)
    )


@cache
def office():
    path = Path(__file__).parents[2] / "examples" / "conn.log.gz"
    lines = gzip.decompress(path.read_bytes()).splitlines(keepends=True)
    return b"".join(x for x in lines if x[:1] == b"#"), [x for x in lines if x[:1] != b"#"]


class Sensor:
    """Keeps its file open. Unless it is `appending`, truncation leaves a hole, as under Zeek."""

    def __init__(self, path, header=HEADER, appending=True):
        self.path, self.header, self._mode = path, header, "ab" if appending else "wb"
        self._file, self._rotations = None, 0
        path.parent.mkdir(parents=True, exist_ok=True)

    def write(self, data):
        if self._file is None:
            self._file = self.path.open(self._mode, buffering=0)
            self._file.write(self.header)
        self._file.write(data)

    def close(self):
        if self._file:
            self._file.close()
        self._file = None

    def rename(self):
        self.path.rename(target := self._next_name())
        self.close()
        return target

    def copy_and_truncate(self):
        shutil.copyfile(self.path, target := self._next_name())
        self.path.write_bytes(b"")
        return target

    def archive(self, folder=None):
        """As zeekctl does: rename, pack into the day's folder, remove."""
        self.write(b"#close\t2026-03-03-10-00-00\n")
        rotated = self.rename()
        folder = folder or self.path.parent.parent / "2026-03-03"
        folder.mkdir(exist_ok=True)
        target = folder / f"{self.path.stem}.{self._rotations:02}:00:00-23:00:00.log.gz"
        target.write_bytes(gzip.compress(rotated.read_bytes(), 1))
        rotated.unlink()
        return target

    def _next_name(self):
        self._rotations += 1
        return self.path.with_name(f"{self.path.name}.{self._rotations}")


def eventually(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def stored(path):
    with Store(path) as store:
        return sorted(read_incidents(store), key=lambda incident: incident.id)


class Watching:
    """`flowjury.watch` in a thread."""

    def __init__(self, input, **options):
        self.changes, self.tally, self._stop, self._error = [], Tally(), threading.Event(), None
        self._events = watch(input, stop=self._stop, tally=self.tally, **options)
        self._thread = threading.Thread(target=self._run)

    def _run(self):
        try:
            self.changes.extend(self._events)
        except BaseException as error:  # noqa: BLE001 - raised again in the test's thread
            self._error = error

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()
        if self._error:
            raise self._error

    def until(self, condition):
        eventually(lambda: condition() or not self._thread.is_alive())
        assert condition()

    def saw(self, event, host="10.0.0.66"):
        self.until(lambda: (event, host) in [(c.event, c.incident.host) for c in self.changes])


class Running:
    """`flowjury watch` as a process, printing JSON lines."""

    def __init__(self, command, *arguments, stdin=subprocess.PIPE):
        self.process = subprocess.Popen(
            [*command, "watch", *map(str, arguments), "--format", "jsonl"],
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        self._deadline = threading.Timer(PATIENCE_SECONDS, self.process.kill)
        self._deadline.start()

    def __enter__(self):
        return self

    def __exit__(self, *details):
        self._deadline.cancel()
        self.process.kill()
        self.process.__exit__(*details)

    def started(self):
        assert any(line.startswith(b"Watching") for line in self.process.stderr)

    def event(self):
        return json.loads(self.process.stdout.readline())
