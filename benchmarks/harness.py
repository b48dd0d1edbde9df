"""What every benchmark shares. A benchmark is a module with `run(scratch) -> Iterator[Row]`."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

DATA = Path(__file__).parents[2] / "shared" / "data"
FLOWJURY = [sys.executable, "-m", "flowjury"]


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_mb: float | None = None


@dataclass(frozen=True)
class Row:
    """One line of the table in docs/performance.md."""

    feature: str
    interface: str  # command, Python, live or web
    input: str
    ours: Cost
    peers: dict[str, Cost] = field(default_factory=dict)
    remark: str = ""


def time_command(command: list[str | Path], repeats: int = 3) -> Cost:
    """The best of a few runs of a whole process, so that the first run only warms it up."""
    costs = []
    for _ in range(repeats):
        with tempfile.NamedTemporaryFile("r") as usage:
            # GNU time starts the child, whose peak would otherwise include this process's memory.
            timed = ["time", "--format=%M", f"--output={usage.name}", *command]
            start = time.perf_counter()
            done = subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
            seconds = time.perf_counter() - start
            if done.returncode:
                raise RuntimeError(f"{command} failed: {done.stderr.decode()[-2000:]}")
            costs.append(Cost(seconds, int(usage.read()) / 1024))
    return min(costs, key=lambda cost: cost.seconds)


def time_in_turns(commands: list[list[str | Path]], repeats: int) -> list[Cost]:
    """Each command's best, from rounds of all of them, so that a slow spell favours none."""
    rounds = [[time_command(command, 1) for command in commands] for _ in range(repeats)]
    return [min(costs, key=lambda cost: cost.seconds) for costs in zip(*rounds, strict=True)]


def time_call(call: Callable[[], object], repeats: int = 3) -> Cost:
    """The best of a few calls in this process."""
    best = float("inf")
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        best = min(best, time.perf_counter() - start)
    return Cost(best)
