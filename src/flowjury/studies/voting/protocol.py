"""The study's fits, each on training rows alone, and what each scores."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowjury.learning.threshold import USUAL_BUDGETS
from flowjury.learning.training import fit_model
from flowjury.metrics.confusion import Confusion
from flowjury.metrics.curves import rank_curves
from flowjury.metrics.intervals import Estimate
from flowjury.scoring.model import Model
from flowjury.scoring.vote import Codes, attack_score
from flowjury.studies.voting.data import CLASSES, SUBSETS, Data, Rows, joined

PAPER, OFFICIAL = "paper", "official"  # the protocols
OWN_ROWS, QUARTER = "training subset", "pooled quarter"  # what the paper's protocol scores
EQUAL, SWARM, JURY = "equal vote", "swarm vote", "jury"
WHOLE_JURY = "jury, on all five subsets"

_SEEDS = 2**31  # as many as training takes


class Trial(NamedTuple):
    """One fit."""

    seed: int
    protocol: str
    method: str
    subset: int | None = None  # from 1; None for all of the protocol's training rows


@dataclass(frozen=True)
class Outcome:
    trial: Trial
    records: list[dict[str, Any]]  # its lines of results.csv
    features: tuple[str, ...]
    weights: dict[str, float]
    convergence: list[float]  # the swarm's best accuracy after each step; empty for the jury


def plan(first_seed: int, repeats: int) -> list[Trial]:
    """Under the paper's protocol, one jury has the rows of one ensemble, and one has them all."""
    seeds = ((first_seed + repeat) % _SEEDS for repeat in range(repeats))
    return [
        trial
        for seed in seeds
        for trial in (
            Trial(seed, OFFICIAL, "jury"),
            Trial(seed, OFFICIAL, "voting"),
            Trial(seed, PAPER, "jury"),
            Trial(seed, PAPER, "jury", 1),
            *(Trial(seed, PAPER, "voting", subset) for subset in range(1, SUBSETS + 1)),
        )
    ]


def run_trial(data: Data, trial: Trial) -> Outcome:
    train, tests, jury = data.train, data.tests, JURY
    if trial.protocol == PAPER:
        subsets, quarter = data.pooled(trial.seed)
        if trial.subset is None:
            train, tests, jury = joined(subsets), {QUARTER: quarter}, WHOLE_JURY
        else:
            train = subsets[trial.subset - 1]
            tests = {QUARTER: quarter, OWN_ROWS: train}
    model = fit_model(
        train.features,
        train.labels,
        unit="table",
        method=trial.method,
        details=train.details,
        seed=trial.seed,
    )
    records = [
        trial._asdict() | {"test": name} | record
        for name, rows in tests.items()
        for record in _records(model, rows, jury)
    ]
    return Outcome(trial, records, model.features, _weights(model), _convergence(model))


def _weights(model: Model) -> dict[str, float]:
    names = (juror.name for juror in model.vote.jurors)
    return dict(zip(names, model.vote.weights.tolist(), strict=True))


def _convergence(model: Model) -> list[float]:
    return model.training.choices.get("swarm_accuracy", [])


def _records(model: Model, rows: Rows, jury: str) -> Iterator[dict[str, Any]]:
    truth = rows.labels.cast(pl.Enum(CLASSES)).to_physical().to_numpy().astype(np.intp)
    seen = rows.details.is_in(model.training.attack_types).to_numpy()
    in_order = np.array([CLASSES.index(name) for name in model.classes])
    ballots = model.vote.ballots(model.encode(rows.features))
    shares = model.vote.shares(ballots)

    def record(name: str, verdicts: Codes, **known: float | None) -> dict[str, Any]:
        about = {"classifier": name} | dict.fromkeys(("budget", "weight", "roc_auc")) | known
        return about | _scores(truth, in_order[verdicts], seen)

    curves = rank_curves(truth > 0, attack_score(shares))
    auc = _value(curves.roc_auc if curves else None)
    if model.training.method == "voting":
        for (name, weight), ballot in zip(_weights(model).items(), ballots, strict=True):
            yield record(name, ballot.argmax(axis=1), weight=weight)
        yield record(EQUAL, ballots.sum(axis=0).argmax(axis=1))
        yield record(SWARM, model.vote.verdicts(shares), roc_auc=auc)
        return
    yield record(jury, model.vote.verdicts(shares), roc_auc=auc)
    for budget in USUAL_BUDGETS:
        moved = replace(model.vote, threshold=model.training.choices["thresholds"][str(budget)])
        yield record(jury, moved.verdicts(shares), budget=budget, roc_auc=auc)


def _scores(truth: Codes, predicted: Codes, seen: NDArray[np.bool_]) -> dict[str, Any]:
    confusion = Confusion(truth, predicted, len(CLASSES))
    attack, flagged = truth > 0, predicted > 0
    scores: dict[str, Any] = {
        "accuracy": _value(confusion.accuracy()),
        "macro_f1": confusion.macro_f1().value,
        "binary_accuracy": _share(attack == flagged),
        "false_alarm_rate": _share(flagged[~attack]),
        "attack_recall": _share(flagged[attack]),
        "seen_recall": _share(flagged[attack & seen]),
        "unseen_recall": _share(flagged[attack & ~seen]),
    }
    for code, name in enumerate(CLASSES):
        own = confusion.of_class(code)
        scores[f"{name}_rows"] = own.rows
        for score in ("precision", "recall", "f1"):
            scores[f"{name}_{score}"] = _value(getattr(own, score))
    return scores


def _value(estimate: Estimate | None) -> float | None:
    return None if estimate is None else estimate.value


def _share(hits: NDArray[np.bool_]) -> float | None:
    return float(hits.mean()) if len(hits) else None
