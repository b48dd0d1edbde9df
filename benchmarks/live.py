"""`watch` with a store: throughput, memory over a month, latency under load, and idle CPU."""

import json
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import redirect_stdout
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import psutil
from zat.zeek_log_reader import ZeekLogReader

import flowjury
from benchmarks.harness import FLOWJURY, Cost, Row, time_call, time_command
from flowjury.flows.writers import FLOW_WRITERS, write_frames
from flowjury.simulation.network import simulate

DAYS, DAY_HOSTS = 30, 100
BUSY_HOSTS, BUSY_HOURS = 2000, 10
RATE, LOAD_SECONDS, STEP_SECONDS = 10_000, 20, 0.02
SCAN_EVERY = 5  # steps
IDLE_SECONDS = 12
PEER_ROWS = 50_000  # zat's time is scaled up from these


def run(scratch: Path) -> Iterator[Row]:
    yield from _month(scratch)
    busy = simulate(1, hosts=BUSY_HOSTS, hours=BUSY_HOURS).flows
    live = min(RATE * LOAD_SECONDS, len(busy) // 2)
    write_frames([busy.head(-live)], history := scratch / "history.log", FLOW_WRITERS)
    size, full = f"{len(busy) - live:,} flows of {BUSY_HOSTS:,} hosts", scratch / "full.db"
    cost = _replay(history, full)
    peer = {"zat, following only": _zat(busy.head(PEER_ROWS), len(busy) - live, scratch)}
    yield Row("watch --store", "command", size, cost, peer, _rate(len(busy) - live, cost))
    cost = time_call(lambda: list(flowjury.watch(history, store=scratch / "py.db", once=True)), 1)
    yield Row("watch --store", "Python", size, cost, peer, _rate(len(busy) - live, cost))
    yield Row("watch, restart", "command", f"state of {size}", _replay(history, full))
    yield from _under_load(busy.tail(live), scratch / "empty.db", "no earlier state")
    yield from _under_load(busy.tail(live), full, f"state of {size}")


def _replay(logs: Path, store: Path) -> Cost:
    return time_command([*FLOWJURY, "watch", logs, "--store", store, "--once"], repeats=1)


def _rate(flows: int, cost: Cost) -> str:
    return f"{flows / cost.seconds:,.0f} flows/s"


def _zat(flows: pl.DataFrame, count: int, scratch: Path) -> Cost:
    write_frames([flows], log := scratch / "zat.log", FLOW_WRITERS)
    with redirect_stdout(None):
        cost = time_call(lambda: sum(1 for _ in ZeekLogReader(str(log)).readrows()), 1)
    return Cost(cost.seconds * count / len(flows))


def _month(scratch: Path) -> Iterator[Row]:
    day = simulate(2, hosts=DAY_HOSTS, hours=24, attacks=["beacon", "horizontal-scan"]).flows
    (logs := scratch / "month").mkdir()
    for number in range(DAYS):
        flows = day.with_columns(pl.col("ts") + timedelta(days=number))
        write_frames([flows], logs / f"conn.{number:02}.log", FLOW_WRITERS)
        if number == 0:
            _replay(logs, scratch / "warm-up.db")
        if (days := number + 1) in (1, DAYS // 3, DAYS):
            cost = _replay(logs, store := scratch / f"month-{days}.db")
            remark = f"{_rate(days * len(day), cost)}; store {store.stat().st_size / 1e6:.0f} MB"
            size = f"day 1 to {days}: {days * len(day):,} flows"
            yield Row("watch --store", "command", size, cost, remark=remark)


def _lines(flows: pl.DataFrame, path: Path) -> tuple[bytes, list[bytes]]:
    write_frames([flows], path, FLOW_WRITERS)
    lines = path.read_bytes().splitlines(keepends=True)
    return b"".join(lines[: -len(flows)]), lines[-len(flows) :]


def _under_load(flows: pl.DataFrame, store: Path, state: str) -> Iterator[Row]:
    """Every tenth of a second a new host scans. Its rows come in one write, which decides."""
    (folder := store.with_suffix("")).mkdir()
    log = folder / "conn.log"
    attack = ("horizontal-scan", {"targets": 200})
    probes = simulate(3, hosts=3, hours=0.1, attacks=[attack]).flows.filter(label="malicious")
    probes = probes.with_columns(ts=pl.lit(flows["ts"][0]), src_ip=pl.lit("10.250.0.0"))
    scan = b"".join(_lines(probes, log)[1])
    header, rows = _lines(flows, log)
    log.write_bytes(header)
    written: dict[str, float] = {}
    printed: dict[str, float] = {}
    command = [*FLOWJURY, "watch", log, "--store", store, "--format", "jsonl"]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as watcher,
        log.open("ab", buffering=0) as sensor,
    ):

        def listen() -> None:
            for line in watcher.stdout:
                printed.setdefault(json.loads(line)["host"], time.perf_counter())

        def wait_for(hosts: set[str]) -> None:
            deadline = time.perf_counter() + 60
            while hosts - printed.keys():
                if time.perf_counter() > deadline:
                    raise RuntimeError("a scan was never reported")
                time.sleep(0.05)

        threading.Thread(target=listen, daemon=True).start()
        try:
            sensor.write(scan)
            wait_for({"10.250.0.0"})
            start, per_step = time.perf_counter(), int(RATE * STEP_SECONDS)
            for step, first in enumerate(range(0, len(rows), per_step)):
                time.sleep(max(start + step * STEP_SECONDS - time.perf_counter(), 0))
                sensor.write(b"".join(rows[first : first + per_step]))
                if step % SCAN_EVERY == 0:
                    host = f"10.251.{len(written) // 250}.{len(written) % 250 + 1}"
                    sensor.write(scan.replace(b"10.250.0.0", host.encode()))
                    written[host] = time.perf_counter()
            wait_for(set(written))
            idle = _idle_share(psutil.Process(watcher.pid))
        finally:
            watcher.terminate()
    median, tail = np.percentile([printed[host] - at for host, at in written.items()], [50, 99])
    remark = f"99th percentile of {len(written)} scans; median {median:.2f} s; "
    remark += f"then idle at {idle:.1%} of a core"
    size = f"{RATE:,} flows/s, {state}"
    yield Row("watch, row to incident", "live", size, Cost(float(tail)), remark=remark)


def _idle_share(process: psutil.Process) -> float:
    """Over the later seconds, so that the last round after the load does not count."""
    used = []
    for _ in range(IDLE_SECONDS):
        used.append(sum(process.cpu_times()[:2]))
        time.sleep(1)
    return float(np.diff(used)[IDLE_SECONDS // 2 :].mean())
