"""Particle swarm optimisation, and the jurors' weights that it finds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowjury.scoring.distinct import distinct_rows
from flowjury.scoring.part import Matrix
from flowjury.scoring.vote import Codes, one_hot

Vector = NDArray[np.float64]

_LEAST_PROBABILITY = 1e-4  # so that one confident mistake costs much, but not everything


class Optimum(NamedTuple):
    position: Vector
    cost: float
    history: Vector  # the best cost at the start and after each step


@dataclass(frozen=True)
class ParticleSwarm:
    """Global-best search of the unit cube, with Clerc and Kennedy's (2002) coefficients.

    It needs no gradient, so it suits a step function such as accuracy, and it promises no
    optimum. One particle starts at the centre, so the result is never worse than that.
    """

    particles: int = 30
    steps: int = 50
    inertia: float = 0.7298
    attraction: float = 1.49618  # to a particle's own best position, and to the swarm's
    seed: int | None = 0

    def minimise(self, cost: Callable[[Matrix], Vector], dimensions: int) -> Optimum:
        """`cost` maps the whole swarm, (particles, dimensions), to one number a particle."""
        random = np.random.default_rng(self.seed)
        position = random.random((self.particles, dimensions))
        position[0] = 0.5
        velocity = (random.random(position.shape) - position) / 2
        best, best_cost = position.copy(), np.array(cost(position), np.float64)
        leader = best_cost.argmin()
        history = [best_cost[leader]]
        for _ in range(self.steps):
            own, shared = self.attraction * random.random((2, *position.shape))
            velocity *= self.inertia
            velocity += own * (best - position) + shared * (best[leader] - position)
            position = np.clip(position + velocity, 0, 1)
            costs = cost(position)
            better = costs < best_cost
            best[better], best_cost[better] = position[better], costs[better]
            if best_cost.min() < history[-1]:
                leader = best_cost.argmin()
            history.append(best_cost[leader])
        return Optimum(best[leader], float(best_cost[leader]), np.array(history))


def fit_weights(
    ballots: NDArray[np.float64],
    truth: Codes,
    *,
    hard: bool,
    row_weights: Vector | None = None,
    swarm: ParticleSwarm | None = None,
) -> Optimum:
    """One weight a juror, summing to 1, from (jurors, rows, classes) votes on held-out rows.

    A hard vote's cost is its error rate, and a soft vote's is its log loss. Rows that drew the
    same votes are costed once.
    """
    n_jurors, n_rows, n_classes = ballots.shape
    said = ballots.argmax(axis=2) if hard else ballots[:, np.arange(n_rows), truth].round(4)
    cases, inverse, _ = distinct_rows(np.column_stack([said.T, truth]))
    mass = np.bincount(inverse, row_weights).astype(np.float64)
    mass /= mass.sum()
    votes = np.ascontiguousarray(cases[:, :-1].T)

    def error_rate(positions: Matrix) -> Vector:
        cast = one_hot(votes.astype(np.intp), n_classes)
        shares = np.tensordot(_normalised(positions), cast, axes=1)
        return (shares.argmax(axis=2) != cases[:, -1]) @ mass

    def soft_loss(positions: Matrix) -> Vector:
        return _surprise(_normalised(positions) @ votes) @ mass

    found = (swarm or ParticleSwarm()).minimise(error_rate if hard else soft_loss, n_jurors)
    return found._replace(position=_normalised(found.position))


def log_loss(shares: Matrix, truth: Codes, row_weights: Vector) -> float:
    return float(np.average(_surprise(shares[np.arange(len(truth)), truth]), weights=row_weights))


def _surprise(probability: Matrix) -> Matrix:
    return -np.log(np.clip(probability, _LEAST_PROBABILITY, 1))


def _normalised(positions: Matrix) -> Matrix:
    """The cube's corner of all zeros counts as equal weights."""
    positions = np.where(positions.any(axis=-1, keepdims=True), positions, 1.0)
    return positions / positions.sum(axis=-1, keepdims=True)
