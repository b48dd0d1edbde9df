"""How each sort of exchange looks in a flow log: its state, history and packet counts.

Each function makes one flow for each time in `when`. Any other argument is one value for all, or
one for each.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from flowjury.core.schema import STATE
from flowjury.simulation.addressing import HOME, Floats
from flowjury.simulation.site import Scene

Each = Any  # a number, or an array of them

DRAFT = pl.Schema(
    {
        "when": pl.Float64(),
        "src": pl.Int64(),
        "dst": pl.Int64(),
        "src_port": pl.UInt16(),
        "dst_port": pl.UInt16(),
        "proto": pl.Enum(["tcp", "udp", "icmp"]),
        "duration": pl.Float64(),
        "src_bytes": pl.Int64(),
        "dst_bytes": pl.Int64(),
        "src_packets": pl.Int64(),
        "dst_packets": pl.Int64(),
        "state": STATE,
        "history": pl.Categorical(),
    }
)

_SEGMENT = 1400  # payload bytes in a full packet
_ENDINGS = {  # how connections that carried data end, and how often
    ("SF", "ShADadFf"): 0.42,
    ("SF", "ShADadfF"): 0.24,
    ("SF", "ShADdaFf"): 0.08,
    ("SF", "ShADadtFf"): 0.06,
    ("SF", "ShADadFfR"): 0.07,
    ("RSTO", "ShADadR"): 0.05,
    ("RSTO", "ShADadFR"): 0.04,
    ("RSTR", "ShADadfr"): 0.03,
    ("S3", "ShADadf"): 0.01,
}


@dataclass(frozen=True)
class Calls:
    """Who calls whom, and when. The methods say how the calls go."""

    scene: Scene
    src: Each
    when: Floats
    dst: Each
    port: Each
    src_port: Each = None  # an ephemeral one if None

    def where(self, chosen: Each) -> "Calls":
        parts = (self.src, self.when, self.dst, self.port, self.src_port)
        return Calls(self.scene, *(part[chosen] if np.ndim(part) else part for part in parts))

    def sized(self, median: Each, spread: float) -> Floats:
        return self.scene.around(median, spread, self.when)

    def tcp(self, up: Each, down: Each, seconds: Each = 0, turns: Each = 2) -> pl.DataFrame:
        """A connection that carries data both ways, in `turns` requests and replies."""
        sent, got = up // _SEGMENT + np.ceil(turns), down // _SEGMENT + np.ceil(turns)
        ending = self.scene.rng.choice(len(_ENDINGS), len(self.when), p=[*_ENDINGS.values()])
        states, histories = (pl.Series(column) for column in zip(*_ENDINGS, strict=True))
        return self._draft(
            "tcp",
            np.maximum(seconds, 3 * self._round_trip() + (up + down) / 6e7),
            (np.maximum(up, 1), np.maximum(down, 1)),
            (3 + sent + got // 2, 2 + got + sent // 2),  # every second segment is acknowledged
            states.cast(STATE).gather(ending),
            histories.cast(pl.Categorical).gather(ending),
        )

    def knock(self, history: str = "ShAFf") -> pl.DataFrame:
        """An open port, and no data: closed politely, or reset (`ShR`, `ShAR`)."""
        packets = {"ShAFf": (4, 2), "ShAR": (3, 1), "ShR": (2, 1)}[history]
        state = "RSTO" if history.endswith("R") else "SF"
        return self._draft("tcp", 2 * self._round_trip(), (0, 0), packets, state, history)

    def refused(self) -> pl.DataFrame:
        return self._draft("tcp", self._round_trip(), (0, 0), (1, 1), "REJ", "Sr")

    def ignored(self, tries: Each = 3) -> pl.DataFrame:
        """SYNs, resent after 1, 2, 4... seconds, that nothing answers."""
        seconds = (2.0 ** (tries - 1) - 1) * self.sized(1, 0.02)
        return self._draft("tcp", seconds, (0, 0), (tries, 0), "S0", "S")

    def udp(self, up: Each, down: Each, seconds: Each = 0, size: Each = 1200) -> pl.DataFrame:
        """Datagrams of up to `size` bytes, both ways."""
        packets = np.ceil(up / size), np.ceil(down / size)
        seconds = np.maximum(seconds, self._round_trip())
        return self._draft("udp", seconds, (np.ceil(up), np.ceil(down)), packets, "SF", "Dd")

    def one_way(self, size: Each, packets: Each = 1, seconds: Each = 0) -> pl.DataFrame:
        """Datagrams that get no reply."""
        up = np.minimum(np.ceil(size), _SEGMENT) * packets
        return self._draft("udp", seconds, (up, 0), (packets, 0), "S0", "D")

    def ping(self, answered: Each, packets: Each = 1, size: Each = 56) -> pl.DataFrame:
        """Echo requests, a second apart."""
        replies = packets * answered
        seconds = packets - 1 + self._round_trip()
        echo = Calls(self.scene, self.src, self.when, self.dst, 0, 8)
        sizes = (packets * size, replies * size)
        return echo._draft("icmp", seconds, sizes, (packets, replies), "OTH", None)

    def _round_trip(self) -> Floats:
        """Under a millisecond at home; outside, a distance that each network keeps."""
        local = (self.src >> 24 == HOME >> 24) & (self.dst >> 24 == HOME >> 24)
        distance = 0.006 + (np.maximum(self.src, self.dst) >> 8) * 7919 % 97 / 800
        return self.sized(np.where(local, 0.0006, distance), 0.15)

    def _draft(
        self,
        proto: str,
        seconds: Each,
        payload: tuple[Each, Each],
        packets: tuple[Each, Each],
        state: str | pl.Series,
        history: str | pl.Series | None,
    ) -> pl.DataFrame:
        src_port = self.src_port
        if src_port is None:
            src_port = self.scene.rng.integers(32768, 65536, len(self.when))
        ends = (self.src, self.dst, src_port, self.port)
        values = (self.when, *ends, proto, seconds, *payload, *packets, state, history)
        return pl.DataFrame(
            _column(name, value, len(self.when)) for name, value in zip(DRAFT, values, strict=True)
        )


def _column(name: str, value: Each, rows: int) -> pl.Series:
    if isinstance(value, pl.Series):
        return value.rename(name)
    if value is None or isinstance(value, str):
        return pl.Series(name, [value], DRAFT[name]).new_from_index(0, rows)
    return pl.Series(name, np.broadcast_to(value, rows)).cast(DRAFT[name])
