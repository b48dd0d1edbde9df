"""Calls home on a timer, and gets answers.

Ordinary software does this too, so the timer alone is weak. What counts is the company it keeps: a
strange port, a peer that no other host knows, a timer blurred on purpose, a pace that no update
check needs.
"""

from dataclasses import dataclass

import polars as pl

from flowjury.activity import ports
from flowjury.core.wording import duration
from flowjury.detection.behaviour import (
    SUPPORT,
    Account,
    Behaviour,
    Row,
    circumstances,
    col,
    each,
    odd_port,
    share,
)
from flowjury.detection.incident import Reason
from flowjury.detection.view import View


@dataclass(frozen=True)
class Beacon(Behaviour):
    intervals: float = 8  # even ones in a row, which chance gives about once in a hundred
    steadiness: float = 0.85  # the share of intervals near the median; random events give 0.44
    seconds: float = 300  # a batch of downloads is regular too, but soon over
    jitter: float = 0.03  # the clock and the network blur an honest timer by less
    fast_period: float = 45  # seconds; software that needs news sooner holds a connection open
    reply_bytes: float = 50_000  # per call; more is a download

    kind = "beacon"
    techniques = ("T1071", "T1029")
    rank = 2
    picture = "intervals"
    habit = True
    needs = (9, 300, "flows")

    def find(self, view: View) -> pl.LazyFrame:
        timers = each(
            view.outbound.filter(
                col("beats") >= self.intervals,
                col("steadiness") >= self.steadiness,
                col("span") >= self.seconds,
                col("answered") * 2 >= col("flows"),
                ~col("upkeep") | ports.is_tcp & (col("port") == 53),
            )
        )
        # Kept up, and not a short run that chance or a burst of work could give.
        sustained = (col("beats") >= 20) & (col("flows") * col("period") >= 1800)
        uniform = (col("size_spread") < 1).fill_null(True)
        heavy = (col("received") > self.reply_bytes * col("flows")).fill_null(False)
        blurred = sustained & (col("jitter") >= self.jitter) & (col("steadiness") >= 0.95)
        fast = sustained & (col("period") <= self.fast_period)
        # One service behind several addresses: the host keeps the same time with each of them.
        mirrored = pl.len().over("host", "port", (col("period").log(1.1)).round()) > 2
        neighbours = pl.len().over("host", "net") > 1
        # Many hosts that take up a new peer together are an outbreak, not a service.
        shared = col("popular") * ~col("newcomer")
        return timers.with_columns(
            blurred=blurred,
            points=SUPPORT
            + 0.5 * (sustained & uniform)
            + 2.25 * odd_port
            + 1.5 * (blurred & uniform)
            + 1.5 * (fast & uniform)
            + 2.0 * col("rare") * view.timer_rarity * uniform
            + 1.0 * (col("newcomer") & (col("users") >= 3))
            - 1.5 * shared * (1 - 0.8 * col("odd_port"))
            - 1.0 * ((mirrored | neighbours) & (col("odd_port") < 1))
            - 1.5 * heavy
            - 1.0 * ports.is_icmp,
        )

    def describe(self, found: Row) -> Account:
        target = f"{found['peer_text']} on {found['service']}"
        pace = f"{'about ' * found['blurred']}every {duration(found['period'])}"
        reasons = [share("calls on schedule", found["steadiness"], 1, "under 50%")]
        if found["blurred"]:
            reasons.append(share("jitter in the timer", found["jitter"], 1, "none"))
        if found["sent"] is not None:
            reasons.append(Reason("sent per call", found["sent"] / found["flows"], "bytes", ""))
        summary = f"called {target} {pace} for {duration(found['span'])}, and got answers"
        return summary, reasons + circumstances(found)
