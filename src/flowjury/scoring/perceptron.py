"""A multi-layer perceptron is a chain of layers and a softmax."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from flowjury.scoring.checks import check_array, check_width, require
from flowjury.scoring.part import Matrix


@dataclass(frozen=True, eq=False)
class Layer:
    """`rows @ weights + bias`, with what is negative made 0 if `rectify`."""

    kind: ClassVar[str] = "layer"

    weights: Matrix
    bias: NDArray[np.float64]
    rectify: bool

    def __post_init__(self) -> None:
        check_array("weights", self.weights, np.float64, (None, None))
        check_array("bias", self.bias, np.float64, (self.n_outputs,))
        require(type(self.rectify) is bool, "rectify is not true or false")

    @property
    def n_inputs(self) -> int:
        return self.weights.shape[0]

    @property
    def n_outputs(self) -> int:
        return self.weights.shape[1]

    def apply(self, rows: Matrix) -> Matrix:
        out = rows @ self.weights
        out += self.bias
        return np.maximum(out, 0, out=out) if self.rectify else out


@dataclass(frozen=True)
class Softmax:
    """Log-odds, or the margins of one-against-the-rest machines, as shares that sum to 1."""

    kind: ClassVar[str] = "softmax"

    n_inputs: int

    def __post_init__(self) -> None:
        check_width("n_inputs", self.n_inputs)

    @property
    def n_outputs(self) -> int:
        return self.n_inputs

    def apply(self, rows: Matrix) -> Matrix:
        return softmax(np.ascontiguousarray(rows.T)).T


def softmax(odds: Matrix) -> Matrix:
    """Of (classes, rows): NumPy is far quicker down a few long rows than along many short ones."""
    shares = np.exp(odds - odds.max(axis=0))
    shares /= shares.sum(axis=0)
    return shares
