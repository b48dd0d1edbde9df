"""Write the example logs, capture and table again: python examples/rebuild.py [FOLDER]"""

import sys
from datetime import timedelta
from pathlib import Path

import polars as pl

from flowjury.flows.writers import FLOW_WRITERS, write_frames
from flowjury.simulation.capture import write_capture
from flowjury.simulation.network import START, simulate

SEED, HOSTS, HOURS = 7, 12, 4
DESKTOP, DEVICE = "10.1.0.22", "10.3.0.21"
CONTROL, BOTNET, GUESSER = "203.0.113.66", "198.51.100.23", "192.0.2.77"

ATTACKS = [
    # A desktop runs an implant, which later sends files to its server.
    ("beacon", {"host": DESKTOP, "peer": CONTROL, "port": 443, "proto": "tcp"}
        | {"period": 60, "jitter": 0.2, "start": 1500, "seconds": 12_500}),
    ("bulk-upload", {"host": DESKTOP, "peer": CONTROL, "port": 443}
        | {"bytes": 1.4e9, "connections": 6, "speed": 2e6, "start": 11_000}),
    # A device has joined a botnet whose server is gone, and looks for more devices.
    ("persistent-retry", {"host": DEVICE, "peer": BOTNET, "port": 6667, "period": 45}),
    ("horizontal-scan", {"host": DEVICE, "port": 23, "proto": "tcp"}
        | {"inside": False, "targets": 400}),
    # A stranger guesses SSH passwords on the web server.
    ("inbound-brute-force", {"peer": GUESSER, "port": 22, "attempts": 180}),
]  # fmt: skip


def write_log(flows: pl.DataFrame, path: Path) -> None:
    """In the order in which flows end, as Zeek writes them."""
    end = pl.col("ts").dt.epoch("us") + 1e6 * pl.col("duration").fill_null(0)
    write_frames([flows.sort(end, maintain_order=True)], path, FLOW_WRITERS)


def table() -> pl.DataFrame:
    """Rows without hosts or a clock, as research data sets give them."""
    sizes = {"normal": 600, "horizontal-scan": 150, "brute-force": 100, "spam": 100, "beacon": 50}
    flows = simulate(SEED, hosts=HOSTS, hours=HOURS, attacks=list(sizes)[1:]).flows
    label = pl.col("label_detail").fill_null("normal")
    return (
        flows.sort("uid")  # uids are random, so this shuffles
        .filter(pl.int_range(pl.len()).over(label) < label.replace_strict(sizes))
        .select(
            "proto",
            "service",
            "state",
            "duration",
            "src_bytes",
            "dst_bytes",
            "src_packets",
            "dst_packets",
            label=label,
        )
    )


def rebuild(folder: Path) -> None:
    today = simulate(SEED, hosts=HOSTS, hours=HOURS, attacks=ATTACKS, outage=60)
    before = simulate(SEED, hosts=HOSTS, hours=HOURS, start=START - timedelta(days=1), outage=0)
    write_log(today.flows, folder / "conn.log.gz")
    write_log(before.flows, folder / "clean.log.gz")
    write_capture(today.flows.filter(src_ip=DEVICE), folder / "capture.pcap.gz", snaplen=96)
    write_frames([table()], folder / "table.csv")


if __name__ == "__main__":
    rebuild(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent)
