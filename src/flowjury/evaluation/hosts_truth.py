"""The hosts file: captures, and what is known to be true of the host watched in each."""

import os
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path

import polars as pl

from flowjury.core.errors import FlowjuryError, InputError
from flowjury.core.home import Home
from flowjury.core.schema import NORMAL_LABELS
from flowjury.core.tally import Tally
from flowjury.flows.reading import read_batches
from flowjury.flows.sources import list_sources
from flowjury.tables.reading import read_sources

_COLUMNS = ("capture", "host", "verdict")  # and optionally home and peers
_LABELLED_ATTACK = ~pl.col("label").str.to_lowercase().is_in(NORMAL_LABELS)


@dataclass(frozen=True, eq=False)
class Capture:
    name: str
    home: Home
    host: str
    infected: bool
    peers: frozenset[str]  # malicious; empty for a clean capture
    flows: pl.DataFrame

    @property
    def attack(self) -> pl.Expr:
        """The flows from the host to its malicious peers."""
        return (pl.col("src_ip") == self.host) & pl.col("dst_ip").is_in(list(self.peers))


def read_captures(path: str | os.PathLike[str], tally: Tally) -> list[Capture]:
    """Read the file, and the captures that it names relative to itself."""
    own = Tally()
    pieces = read_sources(list_sources(path, own), own)
    for cause, place in own.first_seen.items():
        if "above the header" not in cause:
            raise InputError(place, f"cannot use a {cause}")
    rows = [
        (piece.place(index), {name.lower(): str(cell or "").strip() for name, cell in row.items()})
        for piece in pieces
        for index, row in enumerate(pl.DataFrame(piece.columns).to_dicts())
    ]
    if not rows or not rows[0][1].keys() >= set(_COLUMNS):
        raise InputError(path, f"a hosts file has rows with the columns {', '.join(_COLUMNS)}")
    captures: list[Capture] = []
    for place, row in rows:
        try:
            if any(capture.name == row["capture"] for capture in captures):
                raise ValueError(
                    "this capture is listed twice, so it could not be left out of training"
                )
            captures.append(_capture(row, Path(path).parent, tally))
        except (ValueError, FlowjuryError) as error:
            raise InputError(place, str(error)) from error
    return captures


def _capture(row: dict[str, str], folder: Path, tally: Tally) -> Capture:
    verdict, host = row["verdict"].lower(), str(ip_address(row["host"]))
    if verdict not in ("infected", "clean") or not row["capture"]:
        raise ValueError("each row names a capture, and its verdict is infected or clean")
    home, named = Home.parse(row.get("home", "")), row.get("peers", "").lower() or "any"
    flows = pl.concat(read_batches(folder / row["capture"], tally=tally))
    own = flows.filter(pl.col("src_ip") == host)
    if verdict == "clean":
        peers = []
    elif named == "any":
        peers = own["dst_ip"].to_list()
    elif named == "labels":
        # An infected host's lookups are often labelled as attacks, but its resolver is innocent.
        peers = own.filter(_LABELLED_ATTACK, pl.col("dst_port").ne_missing(53))["dst_ip"].to_list()
    else:
        peers = [str(ip_address(peer)) for peer in named.replace(",", " ").split()]
    capture = Capture(row["capture"], home, host, verdict == "infected", frozenset(peers), flows)
    if capture.infected and own.filter(capture.attack).is_empty():
        raise ValueError(f"the capture has no flow from {host} to a malicious peer")
    return capture
