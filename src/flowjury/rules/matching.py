"""Which traffic a rule is about."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowjury.rules.address_set import AddressSet

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Match:
    """Every condition that is given must hold, and a null cell satisfies none."""

    hosts: AddressSet | None = None
    peers: AddressSet | None = None
    names: tuple[str, ...] = ()  # lower case; "*.example.org" stands for every name below it
    ports: tuple[tuple[int, int], ...] = ()  # ranges, with both ends included
    protos: tuple[str, ...] = ()
    since: datetime | None = None  # included
    until: datetime | None = None  # included

    def rows(self, frame: pl.DataFrame) -> Mask:
        """Which rows match.

        The columns are host_hi, host_lo, peer_hi, peer_lo, port, proto, name and last. Only those
        that this rule asks about are read.
        """
        mask = np.ones(frame.height, np.bool_)
        for condition in self._conditions():
            if not mask.any():
                break
            mask &= condition(frame)
        return mask

    def _conditions(self) -> Iterator[Callable[[pl.DataFrame], Mask]]:
        for side, addresses in (("host", self.hosts), ("peer", self.peers)):
            if addresses is not None:
                yield partial(_among, addresses, side)
        if self.ports:
            spans = (pl.col("port").is_between(*span) for span in self.ports)
            yield partial(_holds, pl.any_horizontal(spans))
        if self.protos:
            yield partial(_holds, pl.col("proto").cast(pl.String).is_in(self.protos))
        last = pl.col("last").dt.replace_time_zone("UTC")
        if self.since:
            yield partial(_holds, last >= self.since)
        if self.until:
            yield partial(_holds, last <= self.until)
        if self.names:
            name = pl.col("name").cast(pl.String).str.to_lowercase().str.strip_suffix(".")
            below = (name.str.ends_with(each[1:]) for each in self.names if each[0] == "*")
            yield partial(_holds, pl.any_horizontal(name.is_in(self.names), *below))


def _among(addresses: AddressSet, side: str, frame: pl.DataFrame) -> Mask:
    hi, lo = frame[f"{side}_hi"], frame[f"{side}_lo"]
    if lo.has_nulls():
        known = lo.is_not_null().to_numpy()
        return known & addresses.contains(hi.fill_null(0).to_numpy(), lo.fill_null(0).to_numpy())
    return addresses.contains(hi.to_numpy(), lo.to_numpy())


def _holds(condition: pl.Expr, frame: pl.DataFrame) -> Mask:
    return frame.select(condition.fill_null(False)).to_series().to_numpy()
