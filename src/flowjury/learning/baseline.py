"""Learning each host's habits from unlabelled traffic."""

import logging
from dataclasses import replace

import numpy as np
import polars as pl

from flowjury.activity.channels import channels_of
from flowjury.core.errors import FlowjuryError
from flowjury.core.wording import counted
from flowjury.detection.baseline import HABITS, SERVICE, Baseline, hourly_sent, shape_matrix
from flowjury.detection.behaviour import col
from flowjury.detection.departure import characteristic
from flowjury.detection.detector import Detector, cases_of, view_of
from flowjury.detection.findings import apply_allow_rules, find_all
from flowjury.detection.survey import Survey
from flowjury.detection.view import View
from flowjury.features.channels import channel_features
from flowjury.learning.kernel_pca import WeightedKernelPCA
from flowjury.scoring.kernels import LinearProjection
from flowjury.scoring.scaling import fit_scaling

COMPONENTS = 5
USUAL_SHARE = 0.9  # of learned channels lie within the usual distance of another of their host's
LEAST_DISTANCE = 0.5  # in standard deviations, for networks whose habits are all alike
SETTLING_HOURS = 2  # a host that was watched for less has not shown that it is settled


def fit_baseline(detector: Detector) -> Baseline:
    """Learn from what the detector holds, less what is already a medium or high incident."""
    channels = channels_of(detector.activity)
    view = view_of(channels, Survey.of(channels), detector.settings)
    learned = _innocent(view, detector).filter(characteristic, ~col("reply"))
    if len(learned) < 2:
        raise FlowjuryError("a baseline needs at least two channels that are not incidents")
    habits = (
        learned.select(*SERVICE, "peer", "net", hourly_sent=hourly_sent)
        .hstack(channel_features(learned).drop("inbound"))
        .join(_settled(learned), "host")
        .select(HABITS.names())
        .sort(HABITS.names())
    )
    rows = shape_matrix(habits.with_columns(pl.col(pl.Float64).fill_null(strategy="mean")))
    rows = np.nan_to_num(rows)
    scaling = fit_scaling(rows, log=True)
    projection = WeightedKernelPCA(COMPONENTS).fit(scaling.apply(rows)).part_
    assert isinstance(projection, LinearProjection)
    baseline = Baseline(habits, detector.settings.home, scaling, projection, LEAST_DISTANCE)
    nearest = baseline.index.nearest(baseline.points(habits), 2)[0][:, 1]
    accompanied = nearest[habits["host"].is_duplicated().to_numpy()]
    usual = np.quantile(accompanied, USUAL_SHARE) if len(accompanied) else 0
    return replace(baseline, usual_distance=max(float(usual), LEAST_DISTANCE))


def _innocent(view: View, detector: Detector) -> pl.DataFrame:
    settings = detector.settings
    found = find_all(settings.evidence(), view, view.frame, most=None)
    standing, _, _ = apply_allow_rules(found, view, settings.rules.allow, most=None)
    suspect = [f for case in cases_of(standing, view, settings) for f in case.serious_findings()]
    involved = np.zeros(len(view.frame), np.bool_)
    for finding in suspect:
        involved[finding.ids] = True
    guilty = view.frame.select("host", "peer", "peer_home", "upkeep").filter(involved)
    if suspect:
        hosts = counted(guilty["host"].n_unique(), "host")
        logging.getLogger(__name__).info(
            f"Left out {counted(len(guilty), 'channel')} of {hosts} that are already incidents; "
            "`flowjury detect` shows them."
        )
    # Nor is a suspect outside peer learned on its other ports.
    peers = guilty.filter(~col("peer_home"), ~col("upkeep")).select("host", "peer")
    return view.frame.filter(~involved).join(peers, ["host", "peer"], "anti")


def _settled(channels: pl.DataFrame) -> pl.DataFrame:
    """How surely each host had stopped finding new services, by the later half of its time."""
    own = ~col("upkeep") & ~col("inbound")
    midway = (col("first").min() + col("last").max()) // 2
    began = col("first").min().over("host", "net", "port", "proto")
    late = own & (col("first") == col("began")) & (col("began") > midway)
    watched = (col("last").max() - col("first").min()) / 3600e6
    return (
        channels.with_columns(began=began)
        .group_by("host")
        .agg(
            settled=(watched / SETTLING_HOURS).clip(0, 1)
            / (1 + late.sum() / 2 + (own.sum() / 40) ** 2)
        )
    )
