"""The user's own model: an incident where it flags more than its false alarms explain."""

from dataclasses import dataclass

import polars as pl

from flowjury.core.wording import counted
from flowjury.detection.behaviour import LOW, Account, Behaviour, Row, col, gather, share
from flowjury.detection.view import View
from flowjury.features.channels import channel_features
from flowjury.scoring.model import Model

# A rate measured on one network is a hope on the next, so never count on less than this.
LEAST_FALSE_ALARMS = 0.002
ASSUMED_FALSE_ALARMS = 0.01  # for a model that had too few rows to measure its own


@dataclass(frozen=True)
class Flagged(Behaviour):
    model: Model | None = None

    kind = "model"
    techniques = ()
    identity = ("inbound",)
    rank = 0

    @property
    def false_alarms(self) -> float:
        measured = self.model.false_alarm_rate if self.model else None
        return ASSUMED_FALSE_ALARMS if measured is None else max(measured, LEAST_FALSE_ALARMS)

    @property
    def unit(self) -> str:
        return "channel" if self.model and self.model.unit == "channel" else "flow"

    def find(self, view: View) -> pl.LazyFrame:
        frame = view.frame.with_columns(judged="flows")
        if self.model and self.unit == "channel":
            frame = frame.filter(~col("folded"))
            verdicts = pl.Series(self.model.attacks(channel_features(frame)), dtype=pl.Int64)
            frame = frame.with_columns(marked=verdicts, judged=pl.lit(1, pl.Int64))
        channels = frame.lazy().with_columns(col("judged").sum().over("host", "inbound"))
        found = gather(
            channels.filter(col("marked") > 0),
            ["inbound"],
            marked=col("marked").sum(),
            judged=col("judged").max(),
        )
        # Chernoff's bound on the chance of so many false alarms, in powers of ten. A host's flows
        # are far from independent, so the model is allowed twice its rate.
        seen, rate = col("marked") / col("judged"), min(2 * self.false_alarms, 0.99)
        rest = ((1 - seen) * ((1 - seen) / (1 - rate)).log10()).fill_nan(0)
        surprise = col("judged") * (seen * (seen / rate).log10() + rest)
        # Three powers of ten make it medium; flows from outside weigh less than the host's own.
        points = LOW + (1.5 * (surprise / 1.5).log(2)).clip(0, 2.5 + 1.5 * seen) * (
            1 - 0.65 * col("inbound")
        )
        return found.filter(seen > rate, surprise >= 1.5).with_columns(points=points)

    def describe(self, found: Row) -> Account:
        side = "inbound " * found["inbound"]
        judged = counted(found["judged"], f"{side}{self.unit}")
        busiest = f"most with {found['peer_text']} on {found['service']}"
        return f"had {found['marked']:,} of its {judged} flagged by your model, {busiest}", [
            share(
                f"{self.unit}s flagged",
                found["marked"],
                found["judged"],
                f"{self.false_alarms:.1%}",
            )
        ]
