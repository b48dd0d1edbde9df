"""Fitting a perceptron with one hidden layer, as scikit-learn's `MLPClassifier` does by default.

The steps are the same: ReLU, an L2 penalty, Adam on batches of 200, and a stop once the loss
stalls. On ten features the library spends most of its time between those small batches, so here
a whole pass is one kernel.
"""

import math

import numpy as np
from numpy.typing import NDArray

from flowjury.core.compiled import kernel
from flowjury.scoring.part import Matrix
from flowjury.scoring.perceptron import Layer, Softmax
from flowjury.scoring.vote import Codes

Singles = NDArray[np.float32]

_HIDDEN = 100
_PENALTY = 1e-4
_BATCH = 200
_RATE = 1e-3
_PASSES = 200
_TOLERANCE = 1e-4  # a pass that gains less than this has stalled
_PATIENCE = 10  # stalled passes in a row
_LANES = 128  # the hidden units, padded with dead ones to whole vector instructions


class Network:
    """Its weights are one array: a row for each input, the hidden biases, then a row a class.

    A class's bias is its weight on one extra hidden unit, which is always 1.
    """

    def __init__(self, first: Layer, second: Layer) -> None:
        self.n_inputs = first.n_inputs
        self.weights = np.zeros((first.n_inputs + 1 + second.n_outputs, _LANES), np.float32)
        self.weights[:, :_HIDDEN] = np.vstack([first.weights, first.bias, second.weights.T])
        self.weights[self.n_inputs + 1 :, _HIDDEN] = second.bias
        self.moments = np.zeros((2, *self.weights.shape))
        self.steps = 0

    def learn(self, rows: Singles, classes: Codes) -> float:
        """One pass over the rows in this order. Gives their mean loss."""
        loss = _adam_pass(rows, classes, self.weights, self.moments, self.steps)
        self.steps += math.ceil(len(rows) / _BATCH)
        return float(loss)

    def parts(self) -> tuple[Layer, Layer, Softmax]:
        weights, n = self.weights.astype(np.float64), self.n_inputs
        return (
            Layer(weights[:n, :_HIDDEN].copy(), weights[n, :_HIDDEN].copy(), True),
            Layer(weights[n + 1 :, :_HIDDEN].T.copy(), weights[n + 1 :, _HIDDEN].copy(), False),
            Softmax(len(weights) - n - 1),
        )


def fit_perceptron(
    rows: Matrix, classes: Codes, n_classes: int, seed: int
) -> tuple[Layer, Layer, Softmax]:
    random = np.random.default_rng(seed)

    def glorot(n_in: int, n_out: int) -> Layer:
        drawn = random.uniform(-1, 1, (n_in + 1, n_out)) * math.sqrt(6 / (n_in + n_out))
        return Layer(drawn[:-1], drawn[-1], False)

    network = Network(glorot(rows.shape[1], _HIDDEN), glorot(_HIDDEN, n_classes))
    singles, best, stalled = rows.astype(np.float32), math.inf, 0
    for _ in range(_PASSES):
        order = random.permutation(len(rows))
        loss = network.learn(singles.take(order, axis=0), classes[order])
        stalled = stalled + 1 if loss > best - _TOLERANCE else 0
        best = min(best, loss)
        if stalled > _PATIENCE:
            break
    return network.parts()


@kernel(fastmath=True, error_model="numpy")
def _adam_pass(
    rows: Singles, classes: Codes, weights: Singles, moments: Matrix, step: int
) -> float:
    n_rows, biases = rows.shape
    n_classes = len(weights) - biases - 1
    zero = np.float32(0)
    hidden, blame = np.empty(_LANES, np.float32), np.empty(_LANES, np.float32)
    odds, slope = np.empty(n_classes, np.float32), np.empty(weights.shape, np.float32)
    loss = 0.0
    for start in range(0, n_rows, _BATCH):
        size = min(_BATCH, n_rows - start)
        slope.fill(0)
        for row in range(start, start + size):
            for unit in range(_LANES):
                hidden[unit], blame[unit] = weights[biases, unit], zero
            for column in range(biases):
                value = rows[row, column]
                for unit in range(_LANES):
                    hidden[unit] += value * weights[column, unit]
            for unit in range(_LANES):
                hidden[unit] = hidden[unit] if hidden[unit] > 0 else zero
            hidden[_HIDDEN] = 1
            top = np.float32(-1e30)
            for code in range(n_classes):
                total = zero
                for unit in range(_LANES):
                    total += hidden[unit] * weights[biases + 1 + code, unit]
                odds[code], top = total, max(top, total)
            total = zero
            for code in range(n_classes):
                odds[code] = np.exp(max(odds[code] - top, np.float32(-30)))
                total += odds[code]
            loss -= np.log(odds[classes[row]] / total)
            for code in range(n_classes):
                error = odds[code] / total - np.float32(code == classes[row])
                for unit in range(_LANES):
                    slope[biases + 1 + code, unit] += error * hidden[unit]
                    blame[unit] += error * weights[biases + 1 + code, unit]
            hidden[_HIDDEN] = 0
            for unit in range(_LANES):
                blame[unit] = blame[unit] if hidden[unit] > 0 else zero
                slope[biases, unit] += blame[unit]
            for column in range(biases):
                value = rows[row, column]
                for unit in range(_LANES):
                    slope[column, unit] += value * blame[unit]
        step += 1
        rate = _RATE * math.sqrt(1 - 0.999 ** float(step)) / (1 - 0.9 ** float(step))
        for line in range(len(weights)):
            for unit in range(_HIDDEN + (line > biases)):
                weight = weights[line, unit]
                penalty = _PENALTY * weight if line != biases and unit < _HIDDEN else 0.0
                loss += penalty * weight / 2
                # The 1e-30 keeps a dead unit's numbers from becoming denormal, which is slow.
                gradient = (slope[line, unit] + penalty) / size + 1e-30
                mean = moments[0, line, unit] = 0.9 * moments[0, line, unit] + 0.1 * gradient
                square = 0.999 * moments[1, line, unit] + 0.001 * gradient * gradient
                moments[1, line, unit] = square
                weights[line, unit] = weight - rate * mean / (math.sqrt(square) + 1e-8)
    return loss / n_rows
