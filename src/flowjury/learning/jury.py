"""A swarm-weighted vote of any scikit-learn classifiers."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.model_selection import PredefinedSplit, check_cv
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from flowjury.learning.swarm import ParticleSwarm, fit_weights
from flowjury.learning.tree_parts import forest_part
from flowjury.metrics.splits import assign_folds
from flowjury.scoring.part import Matrix, Part
from flowjury.scoring.vote import Codes, Juror, Vote, one_hot

_COMPILED = (DecisionTreeClassifier, ExtraTreesClassifier, RandomForestClassifier)


@dataclass(frozen=True)
class _Asked:
    """A fitted classifier that has no compiled form. No model file can store it."""

    kind: ClassVar[str] = "estimator"

    estimator: Any
    n_inputs: int
    n_outputs: int
    hard: bool

    def apply(self, rows: Matrix) -> Matrix:
        if self.hard or not hasattr(self.estimator, "predict_proba"):
            return one_hot(self.estimator.predict(rows), self.n_outputs)
        probabilities = np.zeros((len(rows), self.n_outputs))
        probabilities[:, self.estimator.classes_] = self.estimator.predict_proba(rows)
        return probabilities


class JuryClassifier(ClassifierMixin, BaseEstimator):
    """A weighted vote, whose weights a particle swarm fits on rows that the members did not see.

    It gains most where the members err on different rows, and costs `cv + 1` fits of each.
    `predict` asks the members in the order given and skips the rest for a row once they cannot
    change its class, so list the cheapest first.

    Parameters
    ----------
    estimators : list of (name, classifier), or None for a random forest and extra trees
    voting : "soft" or "hard"
        Soft votes are probabilities, weighted for the least log loss; a member that has none
        votes for its prediction. Hard votes are one class each, weighted for accuracy.
    cv : int, splitter or iterable of (fitting, held-out) indices
    particles, steps : int
        The size and the length of the swarm's search.
    random_state : int, RandomState or None
        Seeds the folds, the swarm and the default members.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    estimators_ : list of classifiers, fitted on all rows, with positions in `classes_` as labels
    vote_ : Vote
        The fitted members and their weights, in the form that `predict` runs.
    weights_ : ndarray of shape (n_members,), summing to 1
    history_ : ndarray of shape (steps + 1,)
        The swarm's best cost as it went.
    """

    def __init__(
        self,
        estimators: list[tuple[str, Any]] | None = None,
        *,
        voting: str = "soft",
        cv: Any = 3,
        particles: int = 30,
        steps: int = 50,
        random_state: Any = 0,
    ) -> None:
        self.estimators = estimators
        self.voting = voting
        self.cv = cv
        self.particles = particles
        self.steps = steps
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit on X, (n_samples, n_features). Rows of one group are held out together."""
        if self.voting not in ("soft", "hard"):
            raise ValueError(f"voting must be 'soft' or 'hard', not {self.voting!r}")
        rows, labels = validate_data(self, X, y, dtype=np.float64, ensure_min_samples=2)
        check_classification_targets(labels)
        self.classes_, classes = np.unique(labels, return_inverse=True)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        members = self.estimators or [
            ("random forest", RandomForestClassifier(25, random_state=seed)),
            ("extra trees", ExtraTreesClassifier(25, random_state=seed)),
        ]

        def fit_all(index: Any) -> list[Any]:
            return [clone(member).fit(rows[index], classes[index]) for _, member in members]

        def vote(fitted: list[Any], weights: Any) -> Vote:
            seats = zip(members, fitted, weights, strict=True)
            jurors = tuple(Juror(name, (self._part(fit),), w) for (name, _), fit, w in seats)
            return Vote(jurors, hard=self.voting == "hard")

        splits = self._splits(rows, classes, groups, seed)
        equal = np.ones(len(members))
        ballots = [vote(fit_all(fitting), equal).ballots(rows[held]) for fitting, held in splits]
        self.weights_, _, self.history_ = fit_weights(
            np.concatenate(ballots, axis=1),
            np.concatenate([classes[held] for _, held in splits]),
            hard=self.voting == "hard",
            swarm=ParticleSwarm(self.particles, self.steps, seed=seed),
        )
        self.estimators_ = fit_all(slice(None))
        self.vote_ = vote(self.estimators_, self.weights_)
        return self

    def predict_proba(self, X: ArrayLike) -> Matrix:
        """Each class's share of the whole vote, (n_samples, n_classes)."""
        rows = self._rows(X)
        return self.vote_.shares(self.vote_.ballots(rows))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        rows = self._rows(X)
        return self.classes_[self.vote_.predict(rows)]

    def _rows(self, X: ArrayLike) -> Matrix:
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float64, reset=False)

    def _part(self, fitted: Any) -> Part:
        if type(fitted) in _COMPILED:
            return forest_part(fitted, len(self.classes_))
        return _Asked(fitted, self.n_features_in_, len(self.classes_), self.voting == "hard")

    def _splits(self, rows: Matrix, classes: Codes, groups: Any, seed: int) -> list[Any]:
        splitter = check_cv(self.cv)
        if isinstance(self.cv, int | np.integer):
            codes = None if groups is None else np.unique(groups, return_inverse=True)[1]
            fold = assign_folds(classes, int(self.cv), groups=codes, seed=seed).fold
            splitter, groups = PredefinedSplit(fold), None
        splits = list(splitter.split(rows, classes, groups))
        if not splits:
            raise ValueError("no rows can be held out: some class needs at least 2 samples")
        return splits
