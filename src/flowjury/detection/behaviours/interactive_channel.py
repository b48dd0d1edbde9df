"""Holds a line open to an outside peer and trades small messages: a shell or a remote control.

Push and keep-alive channels look the same, but they use well-known ports and shared servers.
"""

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
    odd_port,
)
from flowjury.detection.incident import Reason
from flowjury.detection.view import View


@dataclass(frozen=True)
class InteractiveChannel(Behaviour):
    seconds: float = 300  # the longest connection; a request is over in less
    packets: float = 20  # a connection that was merely left open has fewer
    reply_packet_bytes: float = 600  # on average; downloads and streams fill their packets
    typing_rate: float = 0.03  # packets a second; a keep-alive sends about one a minute

    kind = "interactive-channel"
    techniques = ("T1219", "T1571")
    habit = everyday = True
    needs = (1, 0, "longest")

    def find(self, view: View) -> pl.LazyFrame:
        # Typing and its echo: much busier than a keep-alive, in packets that are nearly empty.
        typed = (
            (col("packets_out") > self.typing_rate * col("seconds"))
            & (col("sent") + col("received") < 700 * (col("packets_out") + col("packets_in")))
            & (col("seconds") >= 4 * self.seconds)
        ).fill_null(False)
        lines = view.outbound.filter(
            ports.is_tcp,
            ~col("upkeep"),
            col("answered") > 0,
            col("longest") >= self.seconds,
            (col("packets_out") >= self.packets).fill_null(True),
            (col("sent") > 0).fill_null(True),
            (col("received") <= self.reply_packet_bytes * col("packets_in")).fill_null(True),
        )
        # A shell is the reverse of a client: the peer asks in few bytes, and the host answers.
        telling = typed | (col("odd_port") > 0) & (col("sent") > 100_000)
        reverse = ((col("sent") * 1.5 > col("received")) & telling).fill_null(False)
        return each(lines).with_columns(
            points=0.5
            + 0.5 * ((col("longest") >= 6 * self.seconds) | typed)
            + 2.5 * odd_port
            + 0.45 * reverse
            + col("rare") * view.timer_rarity * (0.4 + 0.4 * typed + 1.2 * (reverse & typed))
            - col("popular") * (1 - 0.8 * col("odd_port"))
        )

    def describe(self, found: Row) -> Account:
        target = f"{found['peer_text']} on {found['service']}"
        return f"held a line open to {target} for {duration(found['longest'])}", [
            Reason("longest connection", found["longest"], "s", "seconds, or a known push service"),
            *circumstances(found),
        ]
