"""Guesses passwords: many short, alike conversations with a service that asks for one."""

from dataclasses import dataclass

import polars as pl

from flowjury.activity import ports
from flowjury.activity.cell import SERVICES
from flowjury.core.wording import duration
from flowjury.detection.behaviour import (
    LOW,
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
    attempts: float = 20  # answered, and most of them in one hour; a person mistypes a few times
    busy_attempts: float = 40  # for mail, files and databases, whose clients reconnect a lot
    bytes_per_attempt: float = 12_000  # a refused login carries no more than its handshake
    seconds_per_attempt: float = 60
    sprayed_networks: float = 15  # outside, with a few short logins each

    kind = "brute-force"
    techniques = ("T1110",)
    identity = ("inbound", "port")
    rank = 4
    needs = (20, 0, "flows")

    def find(self, view: View) -> pl.LazyFrame:
        login = ports.among(ports.LOGIN) | col("service").is_in(_LOGIN_SERVICES)
        # A check that only reads the banner sends less than SSH's key exchange.
        least_sent = pl.when(ports.among((22, 2222))).then(200).otherwise(0) * col("answered")
        total = col("sent") + col("received")
        short = view.frame.lazy().filter(
            "unicast",
            ports.is_tcp,
            login | ports.among(ports.BUSY_LOGIN),
            ~col("folded"),
            col("answered") > 0,
            (col("sent") > least_sent).fill_null(True),
            (total <= self.bytes_per_attempt * col("answered")).fill_null(True),
            (col("seconds") <= self.seconds_per_attempt * col("flows")).fill_null(True),
        )
        least = pl.when(login).then(self.attempts).otherwise(self.busy_attempts)
        hammered = pl.min_horizontal("answered", 1.5 * col("peak")) >= least
        away = login & ~col("inbound") & ~col("peer_home")
        sprayed = away & (col("net").filter(away).n_unique().over("host") >= self.sprayed_networks)
        # A mail program, a monitor or an application logs in for as long as the log runs.
        always = (col("span") >= 1800) & (col("span") >= 0.85 * col("watched"))
        polls = on_a_timer & (col("period") >= 25) & (col("jitter") < 0.03) & (col("span") >= 1800)
        shared = (col("users") > 2) & (col("peak") < 150)
        client = ~login & (always | shared | (col("size_spread") > 1))
        routine = (polls | client).fill_null(False) & ~sprayed
        found = gather(
            short.with_columns(routine=routine).filter(
                hammered | sprayed,
                ~col("routine") | login & col("inbound") | (col("flows") >= 10_000),
            ),
            ["inbound", "port"],
            peers=col("peer").n_unique(),
            attempts=col("answered").sum(),
            peak=col("peak").max(),
            routine=col("routine").all(),
            certain=(login & ~col("inbound")).any(),
        )
        strength = growth(col("attempts"), self.attempts, 2.5) * (0.5 + 0.5 * col("certain"))
        return found.with_columns(points=pl.when("routine").then(LOW).otherwise(MEDIUM + strength))

    def describe(self, found: Row) -> Account:
        peer = found["peer_text"] if found["peers"] == 1 else f"{found['peers']:,} addresses"
        logins = f"{found['attempts']:,} short {_NAMES.get(found['port'], found['service'])} logins"
        action = f"took {logins} from" if found["inbound"] else f"made {logins} to"
        return f"{action} {peer} in {duration(found['span'])}, as password guessing does", [
            Reason(
                "most attempts at one peer in an hour",
                found["peak"],
                "",
                f"under {self.attempts:g}",
            ),
        ]
