"""Cutting labelled rows into folds, so that a fold resembles data that a model has yet to meet."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.intp]

ALWAYS_TRAINED = -1  # the fold of a class's only row


class Folds(NamedTuple):
    fold: Codes  # of each row; a fold may be empty
    split: str  # "by capture", "by time" or "at random"


def assign_folds(
    classes: Codes,
    n_folds: int,
    *,
    groups: Codes | None = None,
    times: NDArray[np.generic] | None = None,
    seed: int = 0,
) -> Folds:
    """Split by whole groups (captures), else into stretches of time, else at random.

    Whichever fold is held out, every class still has rows to train on: a class that the groups
    would leave in one fold is cut by time, or at random, instead. `classes` and `groups` are
    codes from 0.
    """
    random = np.random.default_rng(seed)
    fold = np.zeros(len(classes), np.intp)
    if groups is not None:
        fold = _deal_groups(classes, groups, n_folds, random)
    split = "at random" if times is None else "by time"
    for code in np.unique(classes):
        rows = np.flatnonzero(classes == code)
        if np.ptp(fold[rows]):
            split = "by capture"
        elif len(rows) == 1:
            fold[rows] = ALWAYS_TRAINED
        else:
            rows = random.permutation(rows)
            if times is not None:
                rows = rows[np.argsort(times[rows], kind="stable")]
            # Counted from the end, so that fold 0 is the latest stretch.
            fold[rows[::-1]] = np.arange(len(rows)) * n_folds // len(rows)
    return Folds(fold, split)


def _deal_groups(classes: Codes, groups: Codes, n_folds: int, random: np.random.Generator) -> Codes:
    """Give each group, largest first, to the fold that holds least of that group's classes."""
    shares = np.zeros((groups.max() + 1, classes.max() + 1))
    np.add.at(shares, (groups, classes), 1)
    shares /= np.maximum(shares.sum(axis=0), 1)
    held = np.zeros((n_folds, shares.shape[1]))
    fold_of = np.zeros(len(shares), np.intp)
    shuffled = random.permutation(len(shares))
    for group in shuffled[np.argsort(-shares.max(axis=1)[shuffled], kind="stable")]:
        fold_of[group] = np.argmin(held @ shares[group])
        held[fold_of[group]] += shares[group]
    return fold_of[groups]
