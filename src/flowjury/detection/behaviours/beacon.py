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
    MEDIUM,
    SUPPORT,
    Account,
    Behaviour,
    Row,
    circumstances,
    col,
    each,
    odd_port,
    preoccupied,
    share,
)
from flowjury.detection.incident import Reason
from flowjury.detection.view import View


@dataclass(frozen=True)
class Beacon(Behaviour):
    intervals: float = 8  # even ones in a row, which chance gives about once in a hundred
    steadiness: float = 0.85  # the share of intervals near the median; random events give 0.44
    seconds: float = 300  # a batch of downloads is regular too, but soon over
    jitter: float = 0.04  # the clock and the network blur an honest timer by less
    fast_period: float = 60  # seconds; software that needs news sooner holds a connection open
    reply_bytes: float = 50_000  # per call; more is a download

    kind = "beacon"
    techniques = ("T1071", "T1029")
    rank = 2
    picture = "intervals"
    habit = everyday = True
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
        # Mostly one size: a command or its output now and then is allowed for.
        uniform = (3 - col("size_spread")).clip(0, 1).fill_null(1)
        heavy = (col("typical_reply") > self.reply_bytes).fill_null(False)
        blurred = sustained & (col("jitter") >= self.jitter) & (col("steadiness") >= 0.95)
        # Fully at the fast period, and not at all from five times it, where honest timers crowd.
        fast = sustained * (1 - (col("period") / (1.1 * self.fast_period)).log(4.5)).clip(0, 1)
        brief = (col("seconds") * 2 < col("flows") * col("period")).fill_null(True)
        # One service behind several addresses: the same timer and the same answers at each of them.
        alike = col("period").log(1.1).round(), col("typical_reply").log1p().round()
        twins = pl.len().over("host", "port", *alike)
        mirrored = twins > 2
        neighbours = pl.len().over("host", "net") > 1
        # An old timer would have shown itself sooner. Hosts that take up a new peer together, or
        # a few that blur the same timer, are an outbreak and not a service.
        new = (col("unknown_for") > pl.max_horizontal(2 * col("period"), 1200)) & (twins == 1)
        few = (col("users") <= view.survey.hosts / 4) & (col("jitter") >= 2 * self.jitter)
        outbreak = (
            (col("users") >= 3) & (col("timers") >= 0.8 * col("users")) & (new | blurred & few)
        )
        alone = pl.max_horizontal(
            1.6 * col("rare") * view.timer_rarity * uniform,
            0.75 * (preoccupied & sustained & (col("users") <= 1)),
        )
        points = (
            SUPPORT
            + 0.5 * sustained * uniform
            + 2.25 * odd_port
            + 1.5 * blurred * uniform
            + 1.5 * fast * uniform * (0.5 + 0.5 * brief)
            + alone
            + new * (0.5 * col("rare") + 1.5 * outbreak * sustained)
            - 1.5 * col("popular") * ~outbreak * (1 - 0.8 * col("odd_port"))
            - 1.0 * ((mirrored | neighbours) & (col("odd_port") < 1))
            - 1.5 * heavy
            - 1.0 * ports.is_icmp
        )
        # A lone sensor that reports to its maker has every mark but these two.
        most = pl.when(~blurred & (col("odd_port") == 0)).then(MEDIUM + 0.4)
        return timers.with_columns(blurred=blurred, points=pl.min_horizontal(points, most))

    def describe(self, found: Row) -> Account:
        target = f"{found['peer_text']} on {found['service']}"
        pace = f"{'about ' * found['blurred']}every {duration(found['period'])}"
        reasons = [share("calls on schedule", found["steadiness"], 1, "under 50%")]
        if found["blurred"]:
            reasons.append(share("jitter in the timer", found["jitter"], 1, "none"))
        if found["typical_reply"] is not None:
            reasons.append(Reason("typical answer", round(found["typical_reply"]), "bytes", ""))
        summary = f"called {target} {pace} for {duration(found['span'])}, and got answers"
        return summary, reasons + circumstances(found)
