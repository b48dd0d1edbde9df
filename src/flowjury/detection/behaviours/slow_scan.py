"""A scan spread over hours, to stay under limits on rate. Its targets still add up."""

from dataclasses import dataclass

import polars as pl

from flowjury.activity import ports
from flowjury.detection.behaviour import (
    Account,
    Row,
    col,
)
from flowjury.detection.behaviours.sweeps import SLOW_SECONDS, Sweep, on_ports
from flowjury.detection.view import View


@dataclass(frozen=True)
class SlowScan(Sweep):
    kind = "slow-scan"
    techniques = ("T1046",)
    needs = (20, 20 * SLOW_SECONDS, "flows")

    def find(self, view: View) -> pl.LazyFrame:
        return self.sweeps(view.originated.filter(~ports.is_icmp), col("pace") >= SLOW_SECONDS)

    def describe(self, found: Row) -> Account:
        return self.account(found, "slowly scanned", on_ports(found))
