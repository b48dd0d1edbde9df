"""The paper's protocol: random draws, each scored under every setting and both tie rules."""

import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from flowjury.core.threads import cores
from flowjury.features.encoder import fit_encoder
from flowjury.learning.kernel_pca import WeightedKernelPCA
from flowjury.learning.kpca_knn import GAMMAS, Setting, fit_weighted_scaling, tune_setting
from flowjury.learning.weighted_rows import merge_rows
from flowjury.scoring.kernels import KERNELS
from flowjury.scoring.part import Matrix
from flowjury.scoring.scaling import SCALERS
from flowjury.scoring.search import DISTANCES, NeighbourIndex, Votes
from flowjury.studies.kpca_knn.data import Data
from flowjury.studies.repeats import Spread

ONE_TO_TEN = range(1, 11)  # both K and the number of components
SHARED, RANDOM = "shared", "random"

# (scaler, kernel) -> the distances that the paper tries with them.
_GRID = {(scaler, "linear"): tuple(DISTANCES) for scaler in SCALERS} | {
    ("standard", kernel): ("euclidean", "cosine") for kernel in KERNELS
}
_MAX_THREADS = 4  # each may hold a kernel matrix of 500 MB


class Rows(NamedTuple):
    """Distinct rows, and how many normal and attack rows each stands for."""

    rows: Matrix
    votes: Matrix


def draw_rows(data: Data, seed: int, draw: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The positions of one draw's training and test rows, of which none is in both."""
    random, sizes = np.random.default_rng([seed, draw]), data.sizes
    normal = random.choice(np.flatnonzero(~data.attack), sizes[0] + sizes[2], replace=False)
    attack = random.choice(np.flatnonzero(data.attack), sizes[1] + sizes[3], replace=False)
    train = np.r_[normal[: sizes.train_normal], attack[: sizes.train_attack]]
    return train, np.r_[normal[sizes.train_normal :], attack[sizes.train_attack :]]


def run_protocol(data: Data, repeats: int, seed: int, spread: Spread | None = None) -> pl.DataFrame:
    """One row for each draw, setting and tie rule. A draw's `tuned` setting has rows of its own."""
    frames = []
    # With one BLAS thread a draw, sums keep their order, and results do not depend on the cores.
    with threadpool_limits(1), ThreadPoolExecutor(min(cores(), _MAX_THREADS)) as pool:
        for frame in (spread or pool.map)(partial(_run_draw, data, seed), range(1, repeats + 1)):
            frames.append(frame)
            logging.getLogger(__name__).info(f"Draw {len(frames)} of {repeats} is done.")
    return pl.concat(frames)


def _run_draw(data: Data, seed: int, draw: int) -> pl.DataFrame:
    places = draw_rows(data, seed, draw)
    encoder = fit_encoder(data.features[places[0]], one_hot=True, zero_fill=True)
    train, test = (
        Rows(*merge_rows(encoder.encode(data.features[at]), data.attack[at].astype(np.intp)))
        for at in places
    )
    random = np.random.default_rng([seed, draw, 1])
    records: list[tuple[Any, ...]] = []

    def record(scaler: str, kernel: str, points: list[Matrix], tried: Any, tuned: bool) -> None:
        for components, distance, ks in tried:
            index = NeighbourIndex(points[0][:, :components], distance, train.votes)
            votes = index.votes(points[1][:, :components], ks)
            for k, *scores in _scores(votes, ks, test.votes, random):
                records.append((draw, tuned, scaler, kernel, components, k, distance, *scores))

    for (scaler, kernel), distances in _GRID.items():
        tried = [(size, distance, ONE_TO_TEN) for size in ONE_TO_TEN for distance in distances]
        record(scaler, kernel, _project(train, test, scaler, kernel, ONE_TO_TEN[-1]), tried, False)
    best = tune_setting(*train, "kpca", seed=seed)
    points = _project(train, test, best.scaler, best.kernel, best.components)
    record(*best[:2], points, [(best.components, best.distance, [best.neighbours])], True)
    names = ["draw", "tuned", *Setting._fields, "ties", "accuracy", "recall", "false_alarm_rate"]
    return pl.DataFrame(records, names, orient="row")


def _project(train: Rows, test: Rows, scaler: str, kernel: str, components: int) -> list[Matrix]:
    """The first components of a projection are the smaller projection, so one fit serves all."""
    weights = train.votes.sum(axis=1)
    scaling = fit_weighted_scaling(train.rows, weights, scaler)
    projection = WeightedKernelPCA(components, kernel=kernel, gamma=GAMMAS.get(kernel))
    projection.fit(scaling.apply(train.rows), sample_weight=weights)
    return [projection.part_.apply(scaling.apply(each.rows)) for each in (train, test)]


def _scores(
    votes: Votes, ks: Sequence[int], truth: Matrix, random: np.random.Generator
) -> Iterator[tuple[int, str, float, float, float]]:
    """K, the tie rule, accuracy, attack recall and false-alarm rate. An even vote is normal."""
    k, (normal, attack) = np.asarray(ks), truth.sum(axis=0)
    (near_normal, near_attack), (tied_normal, tied_attack) = (np.moveaxis(v, 2, 0) for v in votes)
    left, tied = k - near_normal - near_attack, tied_normal + tied_attack
    # An ordinary KNN takes some of the tied rows, and the same ones for identical test rows.
    taken, mixed = np.minimum(left, tied_attack), (tied_normal > 0) & (tied_attack > 0)
    counts = (each[mixed].astype(np.int64) for each in (tied_attack, tied_normal, left))
    taken[mixed] = random.hypergeometric(*counts)
    flagged = {
        SHARED: 2 * (near_attack * tied + tied_attack * left) > k * tied,
        RANDOM: 2 * (near_attack + taken) > k,
    }
    for ties, flags in flagged.items():
        for each, alarms, caught in zip(ks, *(truth.T @ flags), strict=True):
            accuracy = (normal - alarms + caught) / (normal + attack)
            yield each, ties, accuracy, caught / attack, alarms / normal
