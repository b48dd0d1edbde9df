"""Run the benchmarks, and write their tables into docs/performance.md."""

import argparse
import multiprocessing
import re
import tempfile
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path

from benchmarks.harness import Cost, Row

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
# Each has a module here, and a pair of comments in the page that its table goes between.
NAMES = re.findall(r"<!-- (\w+) -->", PAGE.read_text())
HEADER = (
    "| Feature | Interface | Input | Time | Peak | Peers | Against the fastest | Remark |\n"
    "|---|---|---|--:|--:|---|--:|---|"
)


def seconds(cost: Cost) -> str:
    return f"{cost.seconds * 1000:.3g} ms" if cost.seconds < 0.1 else f"{cost.seconds:.2f} s"


def line(row: Row) -> str:
    peers = sorted(row.peers.items(), key=lambda peer: peer[1].seconds)
    cells = [
        row.feature,
        row.interface,
        row.input,
        seconds(row.ours),
        f"{row.ours.peak_mb:,.0f} MB" if row.ours.peak_mb else "",
        "; ".join(f"{name} {seconds(cost)}" for name, cost in peers),
        f"{peers[0][1].seconds / row.ours.seconds:.1f}x" if peers else "",
        row.remark,
    ]
    return f"| {' | '.join(cells)} |"


def table(name: str) -> str:
    lines = [HEADER]
    with tempfile.TemporaryDirectory() as scratch:
        for row in import_module(f"benchmarks.{name}").run(Path(scratch)):
            lines.append(line(row))
            print(lines[-1], flush=True)
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"some of: {' '.join(NAMES)}")
    names = parser.parse_args().names or NAMES
    if unknown := set(names) - set(NAMES):
        parser.error(f"no benchmark is called {min(unknown)}")
    for name in names:
        # A process each, so that no benchmark inherits another's memory or thread pools.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            text = pool.submit(import_module("benchmarks.__main__").table, name).result()
        before, rest = PAGE.read_text().split(f"<!-- {name} -->")
        after = rest[rest.index(f"<!-- /{name} -->") :]
        PAGE.write_text(f"{before}<!-- {name} -->\n{text}\n{after}")


if __name__ == "__main__":
    main()
