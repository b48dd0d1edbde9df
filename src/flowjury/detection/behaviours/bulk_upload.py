"""Sends far more to an outside peer than it gets back."""

from dataclasses import dataclass

import polars as pl

from flowjury.activity import ports
from flowjury.core.wording import size
from flowjury.detection.behaviour import (
    LOW,
    Account,
    Behaviour,
    Row,
    circumstances,
    col,
    each,
    growth,
    odd_port,
)
from flowjury.detection.incident import Reason
from flowjury.detection.view import View


@dataclass(frozen=True)
class BulkUpload(Behaviour):
    sent_bytes: float = 50e6  # more than mail and photos come to
    odd_port_bytes: float = 2e6  # less will do where no common service could explain it
    ratio: float = 10  # sent to received; a call is about even

    kind = "bulk-upload"
    techniques = ("T1041", "T1048")
    needs = (1, 0, "sent")

    def find(self, view: View) -> pl.LazyFrame:
        odd = (col("odd_port") > 0.5) & ports.is_tcp
        # Pings carry a few dozen bytes, and whatever a tunnel puts in them is echoed back.
        tunnel = (ports.is_icmp & (col("sent") > 200 * col("packets_out"))).fill_null(False)
        uploads = view.outbound.filter(
            col("answered") > 0,
            col("sent")
            >= pl.when(odd | tunnel).then(self.odd_port_bytes).otherwise(self.sent_bytes),
            tunnel | (col("sent") >= self.ratio * col("received")),
        )
        return each(uploads).with_columns(
            points=LOW
            + growth(col("sent"), self.sent_bytes, 1.25)
            + 1.75 * odd_port * ports.is_tcp
            + 1.75 * tunnel
            + 1.25 * col("rare")
            - 1.5 * col("popular")
        )

    def describe(self, found: Row) -> Account:
        return f"sent {size(found['sent'])} to {found['peer_text']} on {found['service']}", [
            Reason("sent", found["sent"], "bytes", "less than is received"),
            Reason("received in return", found["received"] or 0, "bytes", ""),
            *circumstances(found),
        ]
