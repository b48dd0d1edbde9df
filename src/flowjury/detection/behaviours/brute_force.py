"""Guesses passwords: many short, alike conversations with a service that asks for one."""

from dataclasses import dataclass

import polars as pl

from flowjury.activity import ports
from flowjury.activity.cell import SERVICES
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
from flowjury.detection.incident import Reason
from flowjury.detection.survey import on_a_timer
from flowjury.detection.view import View

_NAMES = ports.LOGIN | ports.BUSY_LOGIN
_LOGIN_SERVICES = [SERVICES.index(name) + 1 for name in ("ssh", "rdp", "ftp")]


@dataclass(frozen=True)
class BruteForce(Behaviour):
    attempts: float = 25  # answered, and most of them in one hour; a person mistypes a few times
    busy_attempts: float = 40  # for mail, files and databases, whose clients reconnect a lot
    bytes_per_attempt: float = 12_000  # a refused login carries no more than its handshake
    seconds_per_attempt: float = 60

    kind = "brute-force"
    techniques = ("T1110",)
    identity = ("inbound", "port")
    rank = 4
    needs = (25, 0, "flows")

    def find(self, view: View) -> pl.LazyFrame:
        login = ports.among(ports.LOGIN) | col("service").is_in(_LOGIN_SERVICES)
        least = pl.when(login).then(self.attempts).otherwise(self.busy_attempts)
        # A monitor or a scheduled job logs in on an exact timer, for as long as the log runs.
        scheduled = on_a_timer & (col("period") >= 25) & (col("jitter") < 0.03) & (col("hours") > 3)
        own_client = (
            ~login
            & ~col("inbound")
            & (
                (col("hours") > 6) & (col("unknown_for") < 1200)
                | (col("size_spread") > 1)
                | (col("users") > 2) & (col("peak") < 150)
            )
        )
        guesses = view.frame.lazy().filter(
            ports.is_tcp,
            login | ports.among(ports.BUSY_LOGIN),
            ~col("folded"),
            pl.min_horizontal("answered", 1.5 * col("peak")) >= least,
            (col("sent") > 0).fill_null(True),
            (col("sent") + col("received") <= self.bytes_per_attempt * col("answered")).fill_null(
                True
            ),
            (col("seconds") <= self.seconds_per_attempt * col("flows")).fill_null(True),
            ~(scheduled | own_client).fill_null(False),
        )
        found = gather(
            guesses,
            ["inbound", "port"],
            peers=col("peer").n_unique(),
            attempts=col("answered").sum(),
            peak=col("peak").max(),
        )
        strength = growth(col("attempts"), self.attempts, 2.5)
        return found.with_columns(points=MEDIUM + strength * (1 - 0.5 * col("inbound")))

    def describe(self, found: Row) -> Account:
        peer = found["peer_text"] if found["peers"] == 1 else f"{found['peers']:,} addresses"
        logins = f"{found['attempts']:,} short {_NAMES.get(found['port'], found['service'])} logins"
        action = f"took {logins} from" if found["inbound"] else f"made {logins} to"
        return f"{action} {peer} in {duration(found['span'])}, as password guessing does", [
            Reason("attempts in the busiest hour", found["peak"], "", f"under {self.attempts:g}"),
        ]
