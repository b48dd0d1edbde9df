"""Delivers mail straight to many servers, without being a mail server."""

from dataclasses import dataclass

import polars as pl

from flowjury.activity import ports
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
from flowjury.detection.view import View


@dataclass(frozen=True)
class Spam(Behaviour):
    servers: float = 12  # a mail program talks to its own provider or two
    clients: float = 3  # a host that takes mail from this many machines is a mail server

    kind = "spam"
    techniques = ("T1071.003", "T1496")
    identity = ()
    rank = 6
    picture = "peers"
    needs = (12, 0, "flows")

    def find(self, view: View) -> pl.LazyFrame:
        mail = view.outbound.filter(ports.is_tcp, ports.among(ports.MAIL_TRANSFER))
        found = gather(mail, [], servers=col("weight").sum(), nets=col("net").n_unique())
        return (
            view.with_clients(found.filter(col("nets") >= self.servers), ports.MAIL_TRANSFER)
            .filter(col("clients") < self.clients)
            .with_columns(points=MEDIUM + 0.5 + growth(col("servers"), self.servers, 2))
        )

    def describe(self, found: Row) -> Account:
        return (
            f"tried to deliver mail to {found['servers']:,} servers in {duration(found['span'])}",
            [
                Reason("mail servers contacted", found["servers"], "", "1 or 2"),
                Reason(
                    "machines that hand it mail", found["clients"], "", "many, for a mail server"
                ),
            ],
        )
