"""What a cluster adds to `detect`: the time to start and to merge, and the bytes that it moves.

On one machine workers gain nothing, since one process already uses every core. So the peer is one
process, and the difference is the overhead that docs/cluster.md sizes a cluster from.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from distributed import Client, LocalCluster, Worker

import flowjury
from benchmarks.harness import FLOWJURY, Row, time_call, time_command
from flowjury.activity.channels import channels_of
from flowjury.api.detect import read_into
from flowjury.core.tally import Tally
from flowjury.detection.detector import Detector
from flowjury.detection.survey import Survey
from flowjury.flows.writers import FLOW_WRITERS, write_frames
from flowjury.simulation.network import simulate

HOSTS = (10, 250, 2500)  # for a day: about 20 thousand, half a million and 4 million flows
WORKERS = 2
_PAGES = "127.0.0.1:0"


def moved(client: Client) -> int:
    """The bytes that workers have sent each other, and this process, so far."""

    def count(dask_worker: Worker) -> int:
        return dask_worker.transfer_outgoing_bytes_total

    return sum(client.run(count).values())


def volumes(log: Path, client: Client) -> str:
    """Bytes per flow at each step. They do not depend on the machine."""
    before = moved(client)
    flows = flowjury.detect(log, scheduler=client.scheduler.address).tally.rows
    activity = read_into(Detector(), log, Tally(), "UTC").activity
    parts = vars(Survey.of(channels_of(activity))).values()
    sizes = {
        "log": log.stat().st_size,
        "table": len(activity.to_bytes()),
        "survey": sum(part.estimated_size() for part in parts if not isinstance(part, int)),
        "moved": moved(client) - before,
    }
    return "bytes per flow: " + ", ".join(f"{name} {n / flows:.1f}" for name, n in sizes.items())


def run(scratch: Path, sizes: tuple[int, ...] = HOSTS) -> Iterator[Row]:
    log = scratch / "conn.log"
    with (
        LocalCluster(
            n_workers=WORKERS,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=_PAGES,
            worker_dashboard_address=_PAGES,
            local_directory=scratch,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        for hosts in sizes:
            flows = simulate(80, hosts=hosts, hours=24, attacks=["beacon", "horizontal-scan"]).flows
            shown = f"{write_frames([flows], log, FLOW_WRITERS):,} flows"
            del flows
            detect = partial(flowjury.detect, log)
            remark = volumes(log, client)
            yield Row(
                f"Detect on a running cluster of {WORKERS}",
                "Python",
                shown,
                time_call(partial(detect, scheduler=cluster.scheduler_address), repeats=2),
                {"one process": time_call(detect, repeats=2)},
                remark,
            )
            command = [*FLOWJURY, "detect", log]
            yield Row(
                f"Detect with --workers {WORKERS}",
                "command",
                shown,
                time_command([*command, "--workers", str(WORKERS)], repeats=2),
                {"one process": time_command(command, repeats=2)},
                "memory is that of the largest process",
            )
