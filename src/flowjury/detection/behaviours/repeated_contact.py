"""Comes back to one peer again and again, on no fixed timer, and exchanges little."""

from dataclasses import dataclass

import polars as pl

from flowjury.activity import ports
from flowjury.core.wording import duration
from flowjury.detection.behaviour import (
    Account,
    Behaviour,
    Row,
    circumstances,
    col,
    each,
    growth,
    odd_port,
    preoccupied,
)
from flowjury.detection.incident import Reason
from flowjury.detection.survey import on_a_timer
from flowjury.detection.view import View


@dataclass(frozen=True)
class RepeatedContact(Behaviour):
    flows: float = 12  # answered; a page with parts on a spare port takes fewer visits
    alike_flows: float = 200  # on a common port, where they must also be of one size
    seconds: float = 300
    reply_bytes: float = 20_000  # per flow; commands are short, content is not

    kind = "repeated-contact"
    techniques = ("T1571",)
    picture = "intervals"
    habit = True
    needs = (12, 300, "flows")

    def find(self, view: View) -> pl.LazyFrame:
        strange = (col("odd_port") > 0) & (col("beats") >= self.flows / 2)
        alike = (col("answered") >= self.alike_flows) & (col("size_spread") < 0.5)
        alike = (alike & (col("span") >= 6 * self.seconds) & ~col("upkeep")).fill_null(False)
        contacts = view.outbound.filter(
            strange | alike,
            col("answered") >= self.flows,
            col("span") >= self.seconds,
            (col("typical_reply") <= self.reply_bytes).fill_null(True),
            ~(on_a_timer & (col("answered") * 2 >= col("flows"))),
        )
        return each(contacts).with_columns(
            points=0.75
            + 2.25 * odd_port
            + growth(col("answered"), self.flows, 1)
            + alike * (growth(col("answered"), self.alike_flows, 1.5) + 0.75 * preoccupied)
            + 0.5 * col("rare")
            - 1.5 * col("popular") * (1 - 0.6 * col("odd_port"))
            - 1.0 * ports.is_udp
        )

    def describe(self, found: Row) -> Account:
        target = f"{found['peer_text']} on {found['service']}"
        return f"came back to {target} {found['flows']:,} times in {duration(found['span'])}", [
            Reason("short conversations", found["answered"], "", f"under {self.flows:g}"),
            *circumstances(found),
        ]
