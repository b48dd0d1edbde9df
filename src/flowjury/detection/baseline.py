"""What is usual for each host, and the file that keeps it: Parquet, with JSON in its metadata."""

import json
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowjury.core.errors import FlowjuryError, InputError
from flowjury.core.files import atomic_write
from flowjury.core.home import Home
from flowjury.features.channels import channel_features
from flowjury.scoring.checks import check_number, require
from flowjury.scoring.kernels import LinearProjection
from flowjury.scoring.part import Matrix
from flowjury.scoring.scaling import Scaling
from flowjury.scoring.search import NeighbourIndex

VERSION = 1
MAX_CHANNELS = 50_000_000
_KEY = "flowjury.baseline"

# What a channel looks like however long it was watched. Stored baselines depend on this list.
SHAPE = (
    *("answered_share", "sent_per_flow", "received_per_flow", "sent_share", "seconds_per_flow"),
    *("packets_out_per_flow", "sent_per_packet", "received_per_packet", "tcp", "peer_home"),
)
HABITS = pl.Schema(
    {
        **dict.fromkeys(("host", "peer", "net"), pl.UInt64()),  # as in `activity.channels`
        "port": pl.UInt16(),
        "proto": pl.UInt8(),
        "inbound": pl.Boolean(),
        "hourly_sent": pl.Float64(),
        "settled": pl.Float64(),  # of the host, 0 to 1: how surely it had stopped finding peers
        **dict.fromkeys(SHAPE, pl.Float64()),
    }
)
SERVICE = ("host", "port", "proto", "inbound")
_APART = 1e4  # between hosts, on an axis of their own, so that one search serves them all

hourly_sent = pl.col("sent") / pl.max_horizontal("hours", pl.col("longest") / 3600)


@dataclass(frozen=True, eq=False)
class Baseline:
    habits: pl.DataFrame  # HABITS: one row per channel that was learned
    home: Home
    scaling: Scaling
    projection: LinearProjection
    usual_distance: float  # from a host's channel to its nearest other one

    def __post_init__(self) -> None:
        require(self.habits.schema == HABITS and len(self.habits), "its channels are malformed")
        require(not self.habits["host"].has_nulls(), "a channel has no host")
        require(self.scaling.n_inputs == self.projection.n_inputs == len(SHAPE), "wrong features")
        check_number("the usual distance", self.usual_distance, 0)

    @cached_property
    def hosts(self) -> NDArray[np.uint64]:
        return np.unique(self.habits["host"].to_numpy())

    def knows(self, channels: pl.DataFrame) -> NDArray[np.bool_]:
        """Which channels are to a peer and port that their host already used."""
        key = [*SERVICE, "peer"]
        known = self.habits.select(key).unique().with_columns(known=True)
        found = channels.select(key).join(
            known, key, "left", nulls_equal=True, maintain_order="left"
        )
        return found["known"].is_not_null().to_numpy()

    def distances(self, channels: pl.DataFrame) -> NDArray[np.float64]:
        """From each channel of a known host to that host's nearest habit, after projection."""
        if channels.is_empty():
            return np.zeros(0)
        rows = self.points(channel_features(channels).with_columns(channels["host"]))
        return self.index.nearest(rows, 1)[0][:, 0]

    @cached_property
    def index(self) -> NeighbourIndex:
        return NeighbourIndex(self.points(self.habits))

    def points(self, shapes: pl.DataFrame) -> Matrix:
        # A measure that the source lacks sits at the centre, where it favours no answer.
        scaled = np.nan_to_num(self.scaling.apply(shape_matrix(shapes)), posinf=0, neginf=0)
        place = np.searchsorted(self.hosts, shapes["host"].to_numpy())
        return np.column_stack([self.projection.apply(scaled), place * _APART])

    def save(self, path: str | os.PathLike[str]) -> None:
        with atomic_write(path) as file:
            self.write(file)

    def write(self, file: BinaryIO) -> None:
        about = {
            "version": VERSION,
            "home": [str(network) for network in self.home.networks],
            "scaling": [self.scaling.centre.tolist(), self.scaling.scale.tolist()],
            "projection": [self.projection.centre.tolist(), self.projection.axes.tolist()],
            "usual_distance": self.usual_distance,
        }
        self.habits.write_parquet(file, metadata={_KEY: json.dumps(about)})


def shape_matrix(shapes: pl.DataFrame) -> Matrix:
    return shapes.select(SHAPE).to_numpy(order="c")


def load_baseline(path: str | os.PathLike[str]) -> Baseline:
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise InputError(path, f"cannot read the baseline: {error.strerror}") from error
    unreadable = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, LookupError)
    try:
        about = json.loads(pl.read_parquet_metadata(data)[_KEY])
        later = about["version"] > VERSION
        if not later:
            habits = pl.scan_parquet(data)
            require(habits.select(pl.len()).collect().item() <= MAX_CHANNELS, "it is too large")
            scaling, projection = (
                [np.array(values, np.float64) for values in about[name]]
                for name in ("scaling", "projection")
            )
            return Baseline(
                habits.collect(),
                Home.parse(about["home"]),
                Scaling(scaling[0], scaling[1], log=True),
                LinearProjection(*projection),
                about["usual_distance"],
            )
    except (*unreadable, ValueError, TypeError, FlowjuryError) as error:
        raise InputError(path, "this is not a flowjury baseline, or it is damaged") from error
    raise InputError(path, f"the baseline is in format {about['version']}, from a later flowjury")
