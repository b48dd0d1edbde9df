"""One port tried on many addresses: a worm or a scanner looking for a service."""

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
class HorizontalScan(Sweep):
    kind = "horizontal-scan"
    techniques = ("T1046", "T1595.001")

    def find(self, view: View) -> pl.LazyFrame:
        return self.sweeps(view.originated.filter(~ports.is_icmp), col("pace") < SLOW_SECONDS)

    def describe(self, found: Row) -> Account:
        return self.account(found, "scanned", on_ports(found))
