"""Each text reader against pandas on the same file, and `convert`.

pandas only parses the cells and the times. flowjury also checks every row, numbers the addresses,
derives states and bytes, and joins directions.
"""

import gzip
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.harness import FLOWJURY, Row, time_call, time_command
from flowjury import read_flows
from flowjury.core.tally import Tally
from tests.flows.samples import SAMPLES, flows

USUAL = 200_000
_SECONDS = partial(pd.to_datetime, unit="s")
_ISO = partial(pd.to_datetime, format="ISO8601")
_JSON = partial(pd.read_json, lines=True, convert_dates=False)
_CIC = partial(pd.to_datetime, format="%d/%m/%Y %I:%M:%S %p")
_ZEEK = partial(pd.read_csv, sep="\t", skiprows=4, header=None, na_values="-")
# sample -> how pandas reads it, the column of its times, and how it reads those
PANDAS: dict[str, tuple[Callable, str | int, Callable]] = {
    "zeek": (_ZEEK, 0, _SECONDS),
    "zeek_json": (_JSON, "ts", _SECONDS),
    "suricata": (_JSON, "flow", lambda flow: _ISO(flow.str["start"])),
    "argus": (pd.read_csv, "StartTime", _ISO),
    "nfdump": (pd.read_csv, "ts", _ISO),
    "aws_vpc": (partial(pd.read_csv, sep=" "), "start", _SECONDS),
    "cic_2018": (pd.read_csv, "Timestamp", _CIC),
    "netflow": (pd.read_csv, "FLOW_START_MILLISECONDS", partial(pd.to_datetime, unit="ms")),
    "own_csv": (pd.read_csv, "ts", _ISO),
}
_PANDAS_CONVERT = """
import sys, pandas as pd
names = open(sys.argv[1]).readlines(200)[3].split()[1:]
table = pd.read_csv(sys.argv[1], sep="\\t", skiprows=4, names=names, na_values="-")
table["ts"] = pd.to_datetime(table["ts"], unit="s")
getattr(table, "to_" + sys.argv[2].rpartition(".")[2])(sys.argv[2], index=False)
"""


def _with_pandas(name: str, path: Path) -> None:
    read, column, as_times = PANDAS[name]
    table = pd.concat(map(read, sorted(path.iterdir()))) if path.is_dir() else read(path)
    table[column] = as_times(table[column])


def _reading(name: str, path: Path, what: str) -> Row:
    ours = time_call(lambda: read_flows(path, tally=Tally()))
    peer = time_call(lambda: _with_pandas(name, path))
    return Row(f"read {SAMPLES[name].title}", "Python", what, ours, {"pandas": peer})


def run(scratch: Path, usual: int = USUAL) -> Iterator[Row]:
    traffic = flows(10 * usual, seed=1, per_second=50)
    for name in PANDAS:
        (path := scratch / name).write_text(SAMPLES[name].write(traffic[:usual]))
        yield _reading(name, path, f"{usual:,} flows")
    write = SAMPLES["zeek"].write
    (packed := scratch / "conn.log.gz").write_bytes(
        gzip.compress((scratch / "zeek").read_bytes(), 6)
    )
    yield _reading("zeek", packed, f"{usual:,} flows, gzip")
    (folder := scratch / "small").mkdir()
    for index, part in enumerate(traffic[:usual].iter_slices(100)):
        (folder / f"conn.{index:05}.log").write_text(write(part))
    yield _reading("zeek", folder, f"{usual // 100:,} files of 100 flows")
    for count in (usual // 200, usual, 10 * usual):
        (path := scratch / "conn.log").write_text(write(traffic[:count]))
        if count != usual:
            yield _reading("zeek", path, f"{count:,} flows")
        for kind in ("parquet", "csv") if count == usual else ("parquet",):
            output = scratch / f"converted.{kind}"
            ours = time_command([*FLOWJURY, "convert", path, "-o", output], repeats=2)
            peer = time_command([sys.executable, "-c", _PANDAS_CONVERT, path, output], repeats=2)
            yield Row(f"convert to {kind}", "command", f"{count:,} flows", ours, {"pandas": peer})
