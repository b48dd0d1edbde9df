"""The console's pages over a large store, and the incident writers."""

import subprocess
from collections.abc import Iterator
from functools import partial
from io import BytesIO, StringIO
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from benchmarks.harness import FLOWJURY, Row, time_call
from flowjury.outputs.incidents import write_incidents
from flowjury.outputs.report import write_report
from flowjury.store.database import Store
from flowjury.store.incidents import add_incidents
from tests.incident_examples import crowd

STORED = (1_000, 100_000)
WRITTEN = 5_000


def run(scratch: Path) -> Iterator[Row]:
    for count in STORED:
        yield _slowest_page(scratch / f"console-{count}.db", count)
    incidents = list(crowd(WRITTEN, WRITTEN))
    size = f"{WRITTEN:,} incidents"
    for format in ("table", "jsonl", "csv", "eve", "ecs"):
        cost = time_call(partial(write_incidents, incidents, format, StringIO()))
        yield Row(f"write incidents as {format}", "Python", size, cost)
    yield Row("report", "Python", size, time_call(partial(write_report, incidents, [], BytesIO())))


def _slowest_page(path: Path, count: int) -> Row:
    with Store(path) as store:
        add_incidents(store, crowd(count, hosts=count // 20))
    pages = {
        "the list": "",
        "a filter": "?severity=serious&kind=flood&view=unreviewed",
        "a search that all match": "?q=called+443",
        "a search that none match": "?q=nothing",
        "the last page": f"?page={count // 50}",
        "the last page of a search": f"?q=called&order=latest&page={count // 50}",
        "hosts": "hosts",
        "a host": "hosts/10.0.0.1",
        "an incident": f"incidents/{7:012x}",
        "feeds": "feeds",
    }
    command = [*FLOWJURY, "serve", "--store", path, "--port", "0"]
    fetch = build_opener(ProxyHandler({})).open
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            link = server.stdout.readline().decode().strip()
            costs = {
                name: time_call(lambda page=page: fetch(link + page).read())
                for name, page in pages.items()
            }
        finally:
            server.terminate()
    slowest = max(costs, key=lambda name: costs[name].seconds)
    remark = f"slowest of {len(pages)} pages: {slowest}; the first page takes "
    remark += f"{costs['the list'].seconds * 1000:.0f} ms"
    return Row("serve", "web", f"{count:,} incidents", costs[slowest], remark=remark)
