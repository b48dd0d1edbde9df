"""Opens remote-control sessions on many of its neighbours, which nobody else does."""

from dataclasses import dataclass

import polars as pl

from flowjury.activity import ports
from flowjury.core.wording import duration
from flowjury.detection.behaviour import (
    MEDIUM,
    Account,
    Behaviour,
    Row,
    col,
    gather,
    growth,
)
from flowjury.detection.behaviours.sweeps import unanswered
from flowjury.detection.incident import Reason
from flowjury.detection.survey import on_a_timer
from flowjury.detection.view import View


@dataclass(frozen=True)
class LateralSpread(Behaviour):
    machines: float = 5  # that answered; a person works on a few
    tried: float = 10  # with this many tried, three that answered are enough
    visits: float = 20  # per machine; a management server comes back all day
    server_clients: float = 3  # a machine that serves this many on the port is there to be used

    kind = "lateral-spread"
    techniques = ("T1021", "T1570")
    identity = ()
    rank = 4
    picture = "peers"
    habit = True
    needs = (5, 0, "flows")

    def find(self, view: View) -> pl.LazyFrame:
        servers = view.survey.servers.lazy().filter(col("clients") > self.server_clients)
        entered = (col("answered") > 0) & (col("sent") > 0).fill_null(True)
        sessions = view.internal.filter(
            ports.is_tcp,
            ports.among(ports.REMOTE_CONTROL),
            entered | unanswered,
            (col("flows") <= self.visits) | (col("hours") <= 2),
            ~on_a_timer.fill_null(False) | (col("hours") <= 2),
        ).join(servers.select("port", peer="host"), ["peer", "port"], "anti")
        found = gather(
            sessions,
            [],
            machines=col("peer").filter(entered).n_unique(),
            tried=col("peer").n_unique(),
        )
        enough = (col("machines") >= self.machines) | (col("machines") >= 3) & (
            col("tried") >= self.tried
        )
        return view.with_clients(found.filter(enough), None).with_columns(
            # Domain controllers and backup servers reach into their clients as part of the job.
            points=MEDIUM + growth(col("machines"), self.machines, 2) - 2.0 * (col("clients") > 10)
        )

    def describe(self, found: Row) -> Account:
        machines = f"{found['machines']:,} internal machines in {duration(found['span'])}"
        return f"opened remote sessions, mostly on {found['service']}, to {machines}", [
            Reason("machines reached that are no servers", found["machines"], "", "0 to 2"),
        ]
