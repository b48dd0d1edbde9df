"""What a run could not see, so that silence is not taken for safety."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import ip_network

import polars as pl

from flowjury.activity.channels import Channels
from flowjury.core.addresses import address_text
from flowjury.core.wording import counted, duration
from flowjury.detection.behaviour import Behaviour, col

_KEPT = 100  # of the busiest networks, among which one is to suggest a home
_MEASURES = ("flows", "sent", "packets_out", "longest")


@dataclass(frozen=True)
class Coverage:
    """Totals of some hosts' activity. Those of different hosts add up."""

    flows: int
    hosts: int
    homeless: int  # flows with neither end at home
    folded: int  # flows of the hosts' own making that were past the caps
    first: int
    last: int
    measured: frozenset[str]  # the columns that the source gave
    busiest: Counter[str]  # homeless channels, by the /24 or /64 at either end

    @classmethod
    def of(cls, channels: Channels) -> "Coverage":
        frame = channels.frame
        homeless = ~col("host_home") & col("unicast")
        totals = frame.select(
            flows=col("flows").sum(),
            hosts=col("host").n_unique(),
            homeless=col("flows").filter(homeless).sum(),
            folded=col("flows").filter(col("folded") & ~col("inbound")).sum(),
            first=col("first").min().fill_null(1 << 62),
            last=col("last").max().fill_null(-1 << 62),
        ).row(0, named=True)
        measured = frozenset(name for name in _MEASURES if frame[name].null_count() < len(frame))
        strays = frame.filter(homeless)
        ends = [strays.select(hi=f"{end}_hi", lo=f"{end}_lo") for end in ("host", "peer")]
        network = pl.when(col("hi") == 0).then(col("lo") // 256 * 256).otherwise(0)
        common = (
            pl.concat(ends).group_by("hi", lo=network).len().top_k(_KEPT, by=["len", "hi", "lo"])
        )
        busiest = Counter({address_text(hi, lo): count for hi, lo, count in common.iter_rows()})
        return cls(**totals, measured=measured, busiest=busiest)

    def __add__(self, other: "Coverage") -> "Coverage":
        return Coverage(
            self.flows + other.flows,
            self.hosts + other.hosts,
            self.homeless + other.homeless,
            self.folded + other.folded,
            min(self.first, other.first),
            max(self.last, other.last),
            self.measured | other.measured,
            self.busiest + other.busiest,
        )

    def notes(self, behaviours: Sequence[Behaviour], home_given: bool) -> list[str]:
        if not self.flows:
            return ["No flows were left to judge."]
        seconds = (self.last - self.first) / 1e6
        flows, hosts = counted(self.flows, "flow"), counted(self.hosts, "host")
        notes = [f"Judged {flows} of {hosts} over {duration(seconds)}."]
        starved = [
            behaviour.kind
            for behaviour in behaviours
            for flows, span, column in [behaviour.needs]
            if self.flows < flows or seconds < span or column not in self.measured
        ]
        if starved:
            notes.append(f"Too little data to check for: {', '.join(starved)}.")
        if 2 * self.homeless > self.flows and not home_given:
            address = max(sorted(self.busiest), key=self.busiest.__getitem__)
            network = ip_network((address, 64 if ":" in address else 24), strict=False)
            notes.append(
                f"Most flows have neither end at home. If it is yours, add --home {network}"
            )
        elif 2 * self.homeless > self.flows:
            notes.append("Most flows have neither end in --home; their incidents are kept low.")
        if self.folded:
            notes.append(
                f"{counted(self.folded, 'flow')} past the limits on detail were judged in their "
                "hosts' totals, so counts of their targets are estimates."
            )
        return notes
