"""The models that are fitted on watched captures, the bundled jury among them.

    python -m flowjury.evaluation.hosts_models HOSTS.csv

rebuilds the bundled jury. Flow labels in these captures are noisy, so examples are labelled from
the hosts file: an infected host's traffic to its malicious peers is an attack, what clean hosts
open is normal, and everything else is left out.
"""

import sys
from collections.abc import Sequence

import polars as pl

from flowjury.core.tally import Tally
from flowjury.detection.settings import BUNDLED_JURY
from flowjury.evaluation.hosts_truth import Capture, read_captures
from flowjury.features.channels import CHANNEL_FEATURES, channel_examples
from flowjury.learning.training import fit_model
from flowjury.scoring.model import Model
from flowjury.scoring.model_file import save_model

# From each capture, so that no single botnet or scan becomes the definition of an attack.
ATTACK_CHANNELS, NORMAL_CHANNELS, FLOWS = 40, 400, 300


def channel_lesson(capture: Capture) -> pl.DataFrame:
    """The busiest channels, since those are the ones that the jury is asked about."""
    flows = _taught(capture)
    channels = channel_examples([flows], home=map(str, capture.home.networks))
    most = ATTACK_CHANNELS if capture.infected else NORMAL_CHANNELS
    busiest = channels.sort("flows", descending=True, maintain_order=True).head(most)
    return busiest.select(*CHANNEL_FEATURES, "label", capture=pl.lit(capture.name))


def flow_lesson(capture: Capture) -> pl.DataFrame:
    flows = _taught(capture)
    return flows.sample(min(FLOWS, len(flows)), seed=0).with_columns(capture=pl.lit(capture.name))


def fit_jury(lessons: Sequence[pl.DataFrame]) -> Model:
    rows = pl.concat(lessons)
    features = rows.select(CHANNEL_FEATURES)
    return fit_model(features, rows["label"], unit="channel", groups=rows["capture"], compact=True)


def fit_paper(lessons: Sequence[pl.DataFrame], method: str) -> Model:
    rows = pl.concat(lessons)
    return fit_model(rows, rows["label"], unit="flow", groups=rows["capture"], method=method)


def _taught(capture: Capture) -> pl.DataFrame:
    if capture.infected:
        flows = capture.flows.filter(capture.attack, pl.col("dst_port").ne_missing(53))
        return flows.with_columns(label=pl.lit("malicious"))
    from_home = pl.Series(capture.home.holds(capture.flows, "src"))
    return capture.flows.filter(from_home).with_columns(label=pl.lit("benign"))


if __name__ == "__main__":
    captures = read_captures(sys.argv[1], Tally())
    save_model(fit_jury([channel_lesson(capture) for capture in captures]), BUNDLED_JURY)
