"""Pings across a range, to learn which addresses are alive."""

from dataclasses import dataclass

import polars as pl

from flowjury.activity import ports
from flowjury.detection.behaviour import (
    Account,
    Row,
)
from flowjury.detection.behaviours.sweeps import Sweep
from flowjury.detection.view import View


@dataclass(frozen=True)
class IcmpScan(Sweep):
    unanswered_share: float = 0.25  # lower than for a port: most live machines answer a ping

    kind = "icmp-scan"
    techniques = ("T1018",)
    rank = 4

    def find(self, view: View) -> pl.LazyFrame:
        return self.sweeps(view.originated.filter(ports.is_icmp), pl.lit(True))

    def describe(self, found: Row) -> Account:
        return self.account(found, "pinged", "")
