"""From a capture to flows: the flow meter beside NFStream, Argus and nfpcapd."""

import importlib.util
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import polars as pl

import flowjury
from benchmarks.harness import FLOWJURY, Cost, Row, time_call, time_command
from flowjury.simulation.capture import write_capture
from flowjury.simulation.network import simulate

SIZES = (50_000, 500_000, 5_000_000)  # packets
_LONGEST_FLOW = 24  # packets
_PAYLOAD = 64  # bytes a packet at most, which keeps whole packets in a file of modest size

# Given to `python -c`. It only counts its flows, where the others also write theirs.
_NFSTREAM = """
import sys, nfstream
flows = nfstream.NFStreamer(source=sys.argv[1], n_dissections=0, statistical_analysis=False)
print(sum(1 for _ in flows))
"""


def write_short_flows(path: Path, packets: int) -> tuple[int, int]:
    """An hour of an office's short flows. Gives the numbers of packets and of flows."""
    total = pl.col("src_packets") + pl.col("dst_packets")
    flows = simulate(6, hosts=max(packets // 600, 20), hours=1, ipv6=0.1).flows
    flows = flows.filter(total <= _LONGEST_FLOW).with_columns(
        pl.col(f"{end}_bytes").clip(upper_bound=_PAYLOAD * pl.col(f"{end}_packets"))
        for end in ("src", "dst")
    )
    flows = flows.filter(total.cum_sum() <= packets)
    return write_capture(flows, path), len(flows)


def time_peers(capture: Path, scratch: Path, repeats: int) -> dict[str, Cost]:
    """Those that are installed. Each reads the file, and touches no interface."""
    peers = {}
    if importlib.util.find_spec("nfstream"):
        peers["NFStream"] = time_command([sys.executable, "-c", _NFSTREAM, capture], repeats=1)
    if shutil.which("argus"):
        output = scratch / "flows.argus"
        peers["Argus"] = time_command(["argus", "-X", "-r", capture, "-w", output], repeats)
        output.unlink()
    if shutil.which("nfpcapd"):
        folder = scratch / "nfpcapd"
        folder.mkdir()
        peers["nfpcapd"] = time_command(["nfpcapd", "-r", capture, "-w", folder], repeats)
        shutil.rmtree(folder)
    return peers


def run(scratch: Path, sizes: tuple[int, ...] = SIZES) -> Iterator[Row]:
    capture = scratch / "short-flows.pcap"
    for size in sizes:
        packets, flows = write_short_flows(capture, size)
        shown = f"{packets:,} packets, {flows:,} flows"
        peers = time_peers(capture, scratch, repeats=3)
        convert = [*FLOWJURY, "convert", capture, "-o", scratch / "flows.parquet"]
        yield Row("Capture to flows", "command", shown, time_command(convert), peers)
        read = time_call(lambda: flowjury.read_flows(capture))
        yield Row("Capture to flows", "Python", shown, read, peers, "peers are whole processes")
        detect = time_command([*FLOWJURY, "detect", capture])
        yield Row("Capture to incidents", "command", shown, detect, peers, "peers stop at flows")
        capture.unlink()
