"""The weighted vote. Class 0 is normal; a row's score is the share of the vote not for it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from flowjury.core.errors import FlowjuryError
from flowjury.scoring.checks import MAX_WIDTH, check_number, check_texts, require
from flowjury.scoring.part import Matrix, Part

Codes = NDArray[np.intp]

_MARGIN = 1e-9  # a lead smaller than this may be rounding, and settles nothing early


@dataclass(frozen=True)
class Juror:
    """A chain of parts that ends in a classifier."""

    name: str
    parts: tuple[Part, ...]
    weight: float = 1.0

    def __post_init__(self) -> None:
        check_number("a juror's weight", self.weight, 0, 1e9)
        require(self.parts, "a juror has no parts")
        require(all(0 < p.n_outputs <= MAX_WIDTH for p in self.parts), "a part is too wide")
        for before, after in zip(self.parts, self.parts[1:], strict=False):
            require(before.n_outputs == after.n_inputs, "a juror's parts do not fit together")

    def ask(self, rows: Matrix) -> Matrix:
        """Its probability for each class."""
        with np.errstate(all="ignore"):
            for part in self.parts:
                rows = part.apply(rows)
                if not np.isfinite(rows.sum()):
                    break
            else:
                if rows.min(initial=0) > -1e-6 and rows.max(initial=0) < 1 + 1e-6:
                    return rows
        # No fitted chain comes here, but a file can hold finite numbers that overflow together.
        raise FlowjuryError(f"the model is damaged: {self.name[:40]} gives no probabilities")


@dataclass(frozen=True)
class Vote:
    """Jurors, cheapest first, and how their votes become a verdict."""

    jurors: tuple[Juror, ...]
    hard: bool = False  # each gives its whole weight to its likeliest class
    threshold: float | None = None  # the score that makes an attack; None: the plain winner

    def __post_init__(self) -> None:
        check_texts("the jurors' names", tuple(juror.name for juror in self.jurors))
        require(sum(juror.weight for juror in self.jurors) > 0, "no juror has any weight")
        shapes = {(juror.parts[0].n_inputs, juror.parts[-1].n_outputs) for juror in self.jurors}
        require(len(shapes) == 1, "the jurors differ in their features or classes")
        require(type(self.hard) is bool, "hard is not true or false")
        if self.threshold is not None:
            check_number("the threshold", self.threshold, 0, 2)

    @property
    def n_inputs(self) -> int:
        return self.jurors[0].parts[0].n_inputs

    @property
    def n_classes(self) -> int:
        return self.jurors[0].parts[-1].n_outputs

    @property
    def weights(self) -> NDArray[np.float64]:
        weights = np.array([juror.weight for juror in self.jurors], np.float64)
        return weights / weights.sum()

    def ballots(self, rows: Matrix) -> NDArray[np.float64]:
        """Every juror's vote, as (jurors, rows, classes)."""
        return np.stack([self._ballot(juror, rows) for juror in self.jurors])

    def shares(self, ballots: NDArray[np.float64]) -> Matrix:
        """Each class's share of the whole vote."""
        shares = np.zeros(ballots.shape[1:])
        for weight, ballot in zip(self.weights, ballots, strict=True):
            shares += weight * ballot
        return shares

    def verdicts(self, shares: Matrix) -> Codes:
        if self.threshold is None:
            return shares.argmax(axis=1)
        return np.where(attack_score(shares) >= self.threshold, shares[:, 1:].argmax(axis=1) + 1, 0)

    def predict(self, rows: Matrix, *, any_attack: bool = False) -> Codes:
        """The verdicts, asking no juror about a row that those before it have settled.

        With `any_attack`, a row is settled once it is known to be some attack, and the class
        given for it may not be the best one.
        """
        verdicts = np.zeros(len(rows), np.intp)
        unsettled = np.arange(len(rows))
        shares = np.zeros((len(rows), self.n_classes))
        weights = self.weights
        for place in np.flatnonzero(weights):
            shares += weights[place] * self._ballot(self.jurors[place], rows)
            rest = weights[place + 1 :].sum()
            if not rest:
                verdicts[unsettled] = self.verdicts(shares)
                break
            settled = self._settled(shares, rest + _MARGIN, any_attack)
            if settled.any():
                verdicts[unsettled] = self.verdicts(shares)
                left = np.flatnonzero(~settled)
                if not len(left):
                    break
                unsettled, rows, shares = unsettled[left], rows[left], shares[left]
        return verdicts

    def _ballot(self, juror: Juror, rows: Matrix) -> Matrix:
        if not len(rows):
            return np.zeros((0, self.n_classes))
        probabilities = juror.ask(rows)
        return one_hot(probabilities.argmax(axis=1), self.n_classes) if self.hard else probabilities

    def _settled(self, shares: Matrix, rest: float, any_attack: bool) -> NDArray[np.bool_]:
        """Where no way of casting the `rest` of the vote changes the verdict."""
        if self.threshold is None:
            return _lead(shares) > rest
        score = attack_score(shares)
        attack = score >= self.threshold
        if not any_attack:
            attack &= _lead(shares[:, 1:]) > rest
        return attack | (score + rest < self.threshold)


def attack_score(shares: NDArray[np.float64]) -> NDArray[np.float64]:
    """Summed over the attack classes: one minus normal's share would lose the small scores."""
    score = shares[..., 1].copy()
    for column in range(2, shares.shape[-1]):
        score += shares[..., column]
    return np.minimum(score, 1.0, out=score)


def one_hot(codes: Codes, n_classes: int) -> Matrix:
    return np.eye(n_classes).take(codes, axis=0)


def _lead(shares: Matrix) -> NDArray[np.float64]:
    """How far each row's first class is ahead of its second."""
    first, second = shares[:, 0], np.full(len(shares), -np.inf)
    for share in shares.T[1:]:
        first, second = np.maximum(first, share), np.maximum(second, np.minimum(first, share))
    return first - second
