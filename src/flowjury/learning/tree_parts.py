"""Trees fitted by scikit-learn or LightGBM, as the arrays that `scoring.trees` runs."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowjury.scoring.distinct import distinct_rows
from flowjury.scoring.part import Matrix
from flowjury.scoring.trees import Trees
from flowjury.scoring.vote import Codes

_NEVER = -1000.0  # the log-odds of a class that the trees were not shown
_ZERO = float(np.float32(1e-35))  # LightGBM reads all from minus this to this as 0


class _Tree(NamedTuple):
    feature: NDArray[np.integer]
    threshold: NDArray[np.float64]
    children: NDArray[np.integer]  # (splits, 2): a later split, or ~leaf
    rows: NDArray[np.integer]  # how many training rows met each split
    values: Matrix  # (leaves, width)


def forest_part(forest: Any, n_classes: int | None = None) -> Trees:
    """A fitted scikit-learn forest or single tree.

    With `n_classes`, its labels are class codes, of which it may have met only some.
    """
    estimators = getattr(forest, "estimators_", [forest])
    codes = forest.classes_ if n_classes else np.arange(len(forest.classes_))
    width = n_classes or len(codes)
    trees = []
    for tree in (estimator.tree_ for estimator in estimators):
        leaf = tree.children_left < 0
        number = np.where(leaf, -np.cumsum(leaf), np.cumsum(~leaf) - 1)
        children = np.column_stack([tree.children_left, tree.children_right])[~leaf]
        values = np.zeros((leaf.sum(), width))
        values[:, codes] = tree.value[leaf, 0] / len(estimators)
        splits = tree.feature[~leaf], tree.threshold[~leaf], number[children]
        trees.append(_Tree(*splits, tree.n_node_samples[~leaf], values))
    target = np.zeros(len(trees), np.intp)
    return _joined(trees, target, np.zeros(width), False, int(forest.n_features_in_))


def boosted_part(booster: Any, codes: Codes, n_classes: int) -> Trees:
    """A LightGBM booster of numeric splits, whose own classes are these `codes`."""
    trees = []
    for text in booster.model_to_string().split("end of trees")[0].split("\nTree=")[1:]:
        lines = dict(line.split("=") for line in text.splitlines() if "=" in line)
        feature, left, right, rows = (
            np.array(lines[name].split(), np.int64)
            for name in ("split_feature", "left_child", "right_child", "internal_count")
        )
        threshold, values = (np.array(lines[n].split(), float) for n in ("threshold", "leaf_value"))
        threshold[threshold == -_ZERO] *= 1 + 1e-9
        trees.append(_Tree(feature, threshold, np.c_[left, right], rows, values[:, None]))
    base = np.full(n_classes, _NEVER)
    base[codes] = 0
    # With two classes there is one tree a round, for the second: softmax(0, z) is the sigmoid.
    target = np.resize(codes[-booster.num_model_per_iteration() :], len(trees))
    return _joined(trees, target, base, True, booster.num_feature())


def _busiest_first(tree: _Tree) -> _Tree:
    if not len(tree.feature):  # a lone leaf becomes a split with that leaf on both sides
        zero = np.zeros(1, np.intp)
        return _Tree(zero, np.zeros(1), np.full((1, 2), -1), zero, tree.values)
    rows = tree.rows.copy()
    parent, side = np.nonzero(tree.children >= 0)
    child = tree.children[parent, side]
    while (rows[child] > rows[parent]).any():  # LightGBM's counts are estimates
        rows[child] = np.minimum(rows[child], rows[parent])
    order = np.argsort(-rows, kind="stable")
    place = np.argsort(order)
    children = tree.children[order]
    children = np.where(children < 0, children, place[np.maximum(children, 0)])
    return _Tree(tree.feature[order], tree.threshold[order], children, rows[order], tree.values)


def _joined(
    trees: list[_Tree], target: Codes, base: NDArray[np.float64], softmax: bool, n_inputs: int
) -> Trees:
    trees = [_busiest_first(tree) for tree in trees]
    roots = np.cumsum([0, *(len(tree.feature) for tree in trees[:-1])])
    first_leaves = np.cumsum([0, *(len(tree.values) for tree in trees[:-1])])
    children = np.concatenate(
        [
            tree.children + np.where(tree.children < 0, -first_leaf, root)
            for tree, root, first_leaf in zip(trees, roots, first_leaves, strict=True)
        ]
    )
    # Most of a forest's leaves are pure, so few differ, and those stay in the nearest cache.
    values, same, _ = distinct_rows(np.concatenate([tree.values for tree in trees]))
    children[children < 0] = ~same[~children[children < 0]]
    # Rounding down keeps `x > threshold` as it was for every float32 x.
    exact = np.concatenate([tree.threshold for tree in trees])
    threshold = exact.astype(np.float32)
    threshold = np.where(threshold > exact, np.nextafter(threshold, np.float32(-np.inf)), threshold)
    return Trees(
        roots=roots.astype(np.int32),
        feature=np.concatenate([tree.feature for tree in trees]).astype(np.int32),
        threshold=threshold,
        children=np.ascontiguousarray(children, np.int32),
        values=np.ascontiguousarray(values.T),
        target=target.astype(np.int32),
        base=base,
        softmax=softmax,
        n_inputs=n_inputs,
    )
