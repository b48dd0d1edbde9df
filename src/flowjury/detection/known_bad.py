"""Traffic with an address that the user's rules call bad."""

from dataclasses import dataclass, field

import polars as pl

from flowjury.activity import ports
from flowjury.core.wording import counted
from flowjury.detection.behaviour import HIGH, LOW, MEDIUM, Account, Behaviour, Row, col, gather
from flowjury.detection.incident import Reason
from flowjury.detection.view import View
from flowjury.rules.rules import Rules


@dataclass(frozen=True)
class KnownBad(Behaviour):
    rules: Rules = field(default_factory=Rules)

    kind = "known-bad"
    techniques = ()
    identity = ("inbound", "listed_peer")
    rank = 9

    def find(self, view: View) -> pl.LazyFrame:
        frame = view.frame
        theirs, own = (
            self.rules.bad_reasons(frame[f"{end}_hi"].to_numpy(), frame[f"{end}_lo"].to_numpy())
            for end in ("peer", "host")
        )
        # A host's reset or ICMP error to a listed scanner is the scanner's doing.
        provoked = col("reply") | ports.is_icmp & ~col("unicast") | (col("stray") == col("flows"))
        listed = (
            frame.lazy()
            .with_columns(listing=theirs.fill_null(own), itself=theirs.is_null())
            .drop_nulls("listing")
            .with_columns(inbound=col("inbound") | provoked)
        )
        found = gather(
            # Listed scanners knock on every door, so all that come from outside share one line.
            listed.with_columns(listed_peer=pl.when(~col("inbound") & ~col("itself")).then("peer")),
            ["inbound", "listed_peer"],
            listing=col("listing").min(),
            answered=col("answered").sum(),
            peers=col("peer").n_unique(),
            itself=col("itself").all(),
        )
        inbound = pl.when(col("answered") > 0).then(MEDIUM).otherwise(LOW)
        return found.with_columns(points=pl.when("inbound").then(inbound).otherwise(HIGH + 1))

    def describe(self, found: Row) -> Account:
        verb = "was contacted by" if found["inbound"] else "contacted"
        others = f" and {counted(found['peers'] - 1, 'other')}" * (found["peers"] > 1)
        whose = "and is itself listed" if found["itself"] else "listed"
        return f"{verb} {found['peer_text']}{others}, {whose} as bad ({found['listing']})", [
            Reason("flows with a listed address", found["flows"], "", "none"),
            Reason("of them answered", found["answered"], "", ""),
        ]
