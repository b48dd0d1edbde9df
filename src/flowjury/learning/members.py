"""The jury's candidates. Each fits a chain of parts to a weighted sample."""

from collections.abc import Callable
from dataclasses import replace

import lightgbm
import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

from flowjury.core.threads import cores
from flowjury.learning.kpca_knn import fit_chain
from flowjury.learning.lesson import Sample
from flowjury.learning.tree_parts import boosted_part, forest_part
from flowjury.scoring.part import Part
from flowjury.scoring.scaling import fit_scaling
from flowjury.scoring.vote import Codes

Chain = tuple[Part, ...]

_ROUNDS = 100
_TREES = 40  # in a forest
_LEAVES = 8192  # of one of its trees, which bounds the file's size and the time to score
_LEAF_VALUES = 65_536  # the same bound, where a leaf holds many classes
_COMPACT_LEAVES = 128
_MOST_DRAWS = 400_000  # of one tree's bootstrap
_DRAWS = 8_000  # rows that the neighbours' centres are made from
_CENTRES = 400
_COMPACT_CENTRES = 128
_RARE_POWER = 0.5  # 0 would leave classes as they are, and 1 make them weigh the same
_MOST_RARE_WEIGHT = 50.0


def rare_class_weights(
    classes: Codes, n_classes: int, weights: NDArray[np.float64] | None = None
) -> NDArray[np.float64]:
    """For each row, how much more it counts because its class is rare."""
    sizes = np.maximum(np.bincount(classes, weights, n_classes), 1)
    return np.minimum((sizes.max() / sizes) ** _RARE_POWER, _MOST_RARE_WEIGHT)[classes]


def _weights(sample: Sample) -> NDArray[np.float64]:
    return sample.weights * rare_class_weights(sample.classes, sample.n_classes, sample.weights)


def boosted_trees(sample: Sample, seed: int, compact: bool) -> Chain:
    codes, labels = np.unique(sample.classes, return_inverse=True)
    task = {"objective": "multiclass", "num_class": len(codes)}
    settings = {
        **(task if len(codes) > 2 else {"objective": "binary"}),
        "num_leaves": 15 if compact else 31,
        "learning_rate": 0.1,
        "feature_fraction": 0.5,
        # A row here may stand for thousands, so only weight may limit a leaf.
        "min_data_in_leaf": 1,
        "min_data_in_bin": 1,
        "min_sum_hessian_in_leaf": 0.1,
        # Without these, the leaves of a rare class overshoot and the fit diverges.
        "lambda_l2": 1.0,
        "max_delta_step": 10.0,
        "use_missing": False,
        "seed": seed,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": cores() if len(labels) > 20_000 else 1,
        "verbosity": -1,
    }
    data = lightgbm.Dataset(sample.rows.astype(np.float32), labels, weight=_weights(sample))
    booster = lightgbm.train(settings, data, _ROUNDS, keep_training_booster=True)
    return (boosted_part(booster, codes, sample.n_classes),)


def random_forest(sample: Sample, seed: int, compact: bool) -> Chain:
    # scikit-learn draws each bootstrap by weight, so draw as many as the weights stand for.
    weights = _weights(sample)
    draws = int(min(weights.sum(), _MOST_DRAWS))
    forest = RandomForestClassifier(max_samples=draws, **_forest_settings(sample, seed, compact))
    return (forest_part(forest.fit(sample.rows, sample.classes, weights), sample.n_classes),)


def extra_trees(sample: Sample, seed: int, compact: bool) -> Chain:
    # They cut anywhere between a column's extremes, which on raw counts is nearly always too high.
    scaling = fit_scaling(sample.rows, log=True)
    forest = ExtraTreesClassifier(**_forest_settings(sample, seed, compact))
    forest.fit(scaling.apply(sample.rows), sample.classes, _weights(sample))
    trees = forest_part(forest, sample.n_classes)
    # The logarithm keeps the order, so undoing it on the thresholds spares it on every row.
    logs = trees.threshold * scaling.scale[trees.feature] + scaling.centre[trees.feature]
    raw = np.copysign(np.expm1(np.abs(logs)), logs)
    return (replace(trees, threshold=raw.astype(np.float32)),)


def projected_neighbours(sample: Sample, seed: int, compact: bool) -> Chain:
    """Kernel PCA and nearest neighbours, on cluster centres: quick to ask, and no row is kept."""
    scaling = fit_scaling(sample.rows, log=True)
    weights = _weights(sample)
    draws = np.random.default_rng(seed).choice(len(weights), _DRAWS, p=weights / weights.sum())
    parts, _ = fit_chain(
        scaling.apply(sample.rows[draws]),
        sample.classes[draws],
        kernel_family="kpca",
        seed=seed,
        centres=_COMPACT_CENTRES if compact else _CENTRES,
        n_classes=sample.n_classes,
    )
    return scaling, *parts


def _forest_settings(sample: Sample, seed: int, compact: bool) -> dict[str, int]:
    leaves = _COMPACT_LEAVES if compact else min(_LEAVES, _LEAF_VALUES // sample.n_classes)
    return {
        "n_estimators": _TREES,
        "max_leaf_nodes": leaves,
        "random_state": seed,
        "n_jobs": cores(),
    }


# Cheapest to ask first.
MEMBERS: dict[str, Callable[[Sample, int, bool], Chain]] = {
    "boosted trees": boosted_trees,
    "random forest": random_forest,
    "extra trees": extra_trees,
    "kpca-knn": projected_neighbours,
}
