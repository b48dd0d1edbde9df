"""The confusion matrix, and the scores that follow from it. Class 0 is normal."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from flowjury.metrics.intervals import Estimate, Sampling
from flowjury.metrics.splits import Codes


@dataclass(frozen=True)
class ClassScores:
    """A score is None where it has no rows to be a share of."""

    rows: int
    precision: Estimate | None
    recall: Estimate | None
    f1: Estimate | None


class Confusion:
    """True against predicted classes, kept by group so that intervals can respect the groups."""

    def __init__(
        self, truth: Codes, predicted: Codes, n_classes: int, groups: Codes | None = None
    ) -> None:
        cells = truth * n_classes + predicted
        cases, counts = np.unique(
            cells if groups is None else cells + groups * n_classes**2, return_counts=True
        )
        self.n_classes = n_classes
        self._truth, self._predicted = np.divmod(cases % n_classes**2, n_classes)
        self._sampling = Sampling(counts, None if groups is None else cases // n_classes**2)

    @property
    def matrix(self) -> NDArray[np.intp]:
        """[true class, predicted class]"""
        matrix = np.zeros((self.n_classes, self.n_classes), np.intp)
        np.add.at(matrix, (self._truth, self._predicted), self._sampling.counts)
        return matrix

    def accuracy(self) -> Estimate | None:
        return self._sampling.share(self._truth == self._predicted)

    def false_alarm_rate(self) -> Estimate | None:
        return self._sampling.share(self._predicted > 0, among=self._truth == 0)

    def of_class(self, code: int) -> ClassScores:
        is_so, said_so = self._truth == code, self._predicted == code
        overlap = self._sampling.share(is_so & said_so, among=is_so | said_so)
        return ClassScores(
            rows=int(self._sampling.counts[is_so].sum()),
            precision=self._sampling.share(is_so, among=said_so),
            recall=self._sampling.share(said_so, among=is_so),
            # F1 is no share of rows, but it rises with one: Jaccard's overlap.
            f1=overlap and overlap.through(lambda share: 2 * share / (1 + share)),
        )

    def macro_f1(self) -> Estimate:
        """The mean over the classes that occur or are predicted, as scikit-learn has it."""
        matrix = self.matrix
        sizes = matrix.sum(axis=0) + matrix.sum(axis=1)
        per_row = 1 / np.maximum(sizes, 1)
        f1 = 2 * matrix.diagonal() * per_row
        gain = 2 * (self._truth == self._predicted) * per_row[self._truth]
        influence = gain - (f1 * per_row)[self._truth] - (f1 * per_row)[self._predicted]
        present = np.count_nonzero(sizes)
        return self._sampling.estimate(f1.sum() / present, influence / present)
