"""The names that dns.log and ssl.log have lately given to addresses."""

import time
from io import BytesIO

import polars as pl

from flowjury.flows.names import PAIRS, best_names

MOST_PAIRS = 250_000  # of address and name; past this, those seen longest ago are forgotten

_SEEN = pl.Schema({**PAIRS, "at": pl.Float64()})  # when last, by the wall clock


class Names:
    def __init__(self, retain_hours: int) -> None:
        self._seconds = retain_hours * 3600
        self._pairs = _SEEN.to_frame()
        self._summed = 0  # pairs after the last summing
        self.best = best_names(PAIRS.to_frame())  # ip, name

    def learn(self, frames: list[pl.DataFrame]) -> bytes:
        """Take in new pairs, and give them as the store keeps them."""
        pairs = pl.concat(frames).with_columns(at=time.time())
        self._pairs = pl.concat([self._pairs, pairs])
        if len(self._pairs) > 2 * max(self._summed, 1000):
            self.recount()
        else:  # a first name is needed at once, since an allow rule may ask for it
            new = pairs.drop("at").join(self.best, "ip", "anti")
            self.best = pl.concat([self.best, best_names(new)], rechunk=True)
        return _to_bytes(pairs)

    def load(self, segments: list[bytes]) -> None:
        self._pairs = pl.concat([self._pairs, *(pl.read_ipc(BytesIO(data)) for data in segments)])
        self.recount()

    def recount(self) -> None:
        if len(self._pairs) == self._summed:
            return
        at = pl.col("at")
        self._pairs = (
            self._pairs.group_by("ip", "name")
            .agg(pl.col("seen").sum(), at.max())
            .filter(at >= at.max() - self._seconds)
            .top_k(MOST_PAIRS, by=["at", "seen"])
        )
        self._summed, self.best = len(self._pairs), best_names(self._pairs.drop("at"))

    def to_bytes(self) -> bytes:
        self.recount()
        return _to_bytes(self._pairs)


def _to_bytes(pairs: pl.DataFrame) -> bytes:
    pairs.write_ipc(buffer := BytesIO(), compat_level=pl.CompatLevel.oldest())
    return buffer.getvalue()
