"""Scale, project, and classify by neighbours: Elkhadir and Achkari Begdouri (2025)."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowjury.core.errors import FlowjuryError
from flowjury.learning.kernel_pca import LANDMARKS, MAX_COMPONENTS, WeightedKernelPCA
from flowjury.learning.weighted_rows import cluster_rows, merge_rows, sample_rows
from flowjury.scoring.kernels import KERNELS
from flowjury.scoring.neighbours import MAX_NEIGHBOURS, Neighbours
from flowjury.scoring.part import Matrix, Part
from flowjury.scoring.scaling import SCALERS, Scaling, fit_scaling
from flowjury.scoring.search import DISTANCES, NeighbourIndex, Votes

GAMMAS = {"poly": 1.0}  # the paper's polynomial is (x.y + 1)^3; the others take 1 / columns
TUNING_ROWS = 12_000  # larger training sets are thinned to about this many for tuning

# What tuning tries. Hamming and Jaccard say nothing about real-valued components.
_COMPONENTS = (2, 3, 4, 5, 7, 10, 20)
_NEIGHBOURS = (*range(1, 11), 15)
_DISTANCES = ("euclidean", "manhattan", "chebyshev", "cosine", "correlation")


@dataclass(frozen=True)
class Options:
    """The user's choices. What is None takes its default, or is tuned."""

    scaler: str | None = None
    kernel: str | None = None
    components: int | None = None
    neighbours: int | None = None
    distance: str | None = None


class Setting(NamedTuple):
    scaler: str
    kernel: str
    components: int
    neighbours: int
    distance: str


# The best tie-aware settings of `flowjury reproduce kpca-knn`: see docs/kpca-knn.md.
DEFAULTS = {
    "pca": Setting("robust", "linear", 10, 3, "euclidean"),
    "kpca": Setting("standard", "sigmoid", 9, 1, "cosine"),
}


class Fitted(NamedTuple):
    parts: list[Part]  # the scaler, the projection and the neighbours
    settings: dict[str, Any]


def fit_chain(
    rows: Matrix,
    classes: NDArray[np.intp],
    *,
    kernel_family: str,
    options: Options | None = None,
    tune: bool = False,
    seed: int = 0,
    centres: int | None = None,
    n_classes: int | None = None,
) -> Fitted:
    """Fit on finite rows, (n, d), and their class codes, (n,).

    `kernel_family` is "pca" or "kpca". With `centres`, at most that many cluster centres stand in
    for the landmarks and the neighbours, and no training row is kept.
    """
    setting = DEFAULTS[kernel_family]._replace(**_chosen(options))
    _check(setting, kernel_family, len(rows))
    rows, votes = merge_rows(rows, classes)
    votes = np.pad(votes, ((0, 0), (0, (n_classes or votes.shape[1]) - votes.shape[1])))
    random = np.random.RandomState(seed)
    if tune:
        setting = tune_setting(rows, votes, kernel_family, options, seed)
    weights = votes.sum(axis=1)
    scaling = fit_weighted_scaling(rows, weights, setting.scaler)
    rows = scaling.apply(rows)
    projection = WeightedKernelPCA(
        setting.components,
        kernel=setting.kernel,
        gamma=GAMMAS.get(setting.kernel),
        landmarks=centres or LANDMARKS,
        centres=centres is not None,
        random_state=random,
        verbose=False,  # `settings` says so
    ).fit(rows, sample_weight=weights)
    points = projection.part_.apply(rows)
    if centres is not None:
        points, votes = cluster_rows(points, votes, centres, random)
    neighbours = Neighbours(points, votes, setting.neighbours, setting.distance)
    settings = setting._asdict() | {"tuned": tune, "exact": projection.exact_}
    return Fitted([scaling, projection.part_, neighbours], settings)


def fit_weighted_scaling(rows: Matrix, counts: Matrix, scaler: str) -> Scaling:
    """The scaling of the rows repeated `counts` times, with one column in memory at a time."""
    copies = counts.astype(np.intp)
    columns = [fit_scaling(column.repeat(copies)[:, None], scaler) for column in rows.T]
    return Scaling(np.hstack([c.centre for c in columns]), np.hstack([c.scale for c in columns]))


def left_out_accuracy(points: Matrix, votes: Matrix, distance: str, ks: Sequence[int]) -> Matrix:
    """For each K, the share of rows that all the other rows classify rightly, from one search."""
    nearer, tied = NeighbourIndex(points, distance, votes).votes(points, [k + 1 for k in ks])
    itself_nearer = nearer.sum(axis=2, keepdims=True) > 0  # nothing is nearer to a row than itself
    right = np.zeros(len(ks))
    for code, own_vote in enumerate(np.eye(votes.shape[1])):
        has = votes[:, code] > 0
        first = itself_nearer[has]
        others = Votes(nearer[has] - own_vote * first, tied[has] - own_vote * ~first)
        right += votes[has, code] @ (others.shares(ks).argmax(axis=2) == code)
    return right / votes.sum()


def tune_setting(
    rows: Matrix, votes: Matrix, family: str, options: Options | None = None, seed: int = 0
) -> Setting:
    """Choose by leave-one-out accuracy: first the scaler and kernel, then the rest.

    `rows` and `votes` are as `merge_rows` gives them. The scaler and the projection see no label,
    so each is fitted once, and not again for every row left out.
    """
    fixed, random = _chosen(options), np.random.RandomState(seed)
    start = DEFAULTS[family]._replace(**fixed)
    if votes.sum() > TUNING_ROWS:
        votes = random.binomial(votes.astype(np.int64), TUNING_ROWS / votes.sum()).astype(float)
        rows, votes = rows[votes.any(axis=1)], votes[votes.any(axis=1)]
    weights = votes.sum(axis=1)

    def choices(name: str, values: Sequence[Any]) -> Sequence[Any]:
        return [getattr(start, name)] if name in fixed else values

    ks = [k for k in choices("neighbours", _NEIGHBOURS) if k < weights.sum()]
    if not ks:
        raise FlowjuryError(f"tuning needs more than K rows, and there are {weights.sum():,.0f}")
    sizes = choices("components", _COMPONENTS)
    landmarks, landmark_weights = sample_rows(weights, LANDMARKS, random)
    projected = {}
    kernels = ["linear"] if start.kernel == "linear" else choices("kernel", KERNELS)
    for scaler, kernel in product(choices("scaler", SCALERS), kernels):
        scaled = fit_weighted_scaling(rows, weights, scaler).apply(rows)
        projection = WeightedKernelPCA(max(sizes), kernel=kernel, gamma=GAMMAS.get(kernel))
        projection.fit(scaled[landmarks], sample_weight=landmark_weights)
        projected[scaler, kernel] = projection.part_.apply(scaled)

    def best(settings: list[Setting]) -> Setting:
        scores = []
        for setting in settings:
            points = projected[setting.scaler, setting.kernel][:, : setting.components]
            accuracy = left_out_accuracy(points, votes, setting.distance, ks)
            scores.append((accuracy.max(), setting._replace(neighbours=ks[accuracy.argmax()])))
        return max(scores, key=lambda score: score[0])[1]

    setting = best([start._replace(scaler=s, kernel=k) for s, k in projected])
    rest = product(sizes, choices("distance", _DISTANCES))
    return best([setting._replace(components=c, distance=d) for c, d in rest])


def _chosen(options: Options | None) -> dict[str, Any]:
    return {key: value for key, value in asdict(options or Options()).items() if value is not None}


def _check(setting: Setting, family: str, n_rows: int) -> None:
    allowed = {
        "scaler": SCALERS,
        "kernel": ("linear",) if family == "pca" else ("linear", *KERNELS),
        "distance": tuple(DISTANCES),
    }
    for name, values in allowed.items():
        if (value := getattr(setting, name)) not in values:
            raise FlowjuryError(f"{family}-knn has no {name} {value!r}; use {', '.join(values)}")
    for name, most in {"components": MAX_COMPONENTS, "neighbours": MAX_NEIGHBOURS}.items():
        if type(count := getattr(setting, name)) is not int or not 1 <= count <= most:
            raise FlowjuryError(f"{name} must be from 1 to {most:,}, not {count!r}")
    if n_rows < setting.neighbours:
        raise FlowjuryError(
            f"{setting.neighbours} neighbours need at least {setting.neighbours} training rows, "
            f"and there are {n_rows}"
        )
