"""The study's findings as one page."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from numpy.typing import NDArray

from flowjury.outputs.charts import Line, bar_chart, line_chart
from flowjury.outputs.study import Section, study_page
from flowjury.studies.repeats import Difference, plus_minus
from flowjury.studies.voting import published
from flowjury.studies.voting.data import CLASSES, SUBSETS, TEST
from flowjury.studies.voting.protocol import (
    EQUAL,
    JURY,
    OFFICIAL,
    OWN_ROWS,
    PAPER,
    QUARTER,
    SWARM,
    WHOLE_JURY,
    Outcome,
)

_SCORE_NAMES = dict(zip(published.SCORES, ("Precision", "Recall", "F1"), strict=True))
_POOLED_COLUMNS = {
    "weight": "Weight",
    "accuracy": "Accuracy",
    "macro_f1": "Macro-F1",
    "U2R_recall": "U2R recall",
    "false_alarm_rate": "False alarms",
}
_OFFICIAL_COLUMNS = {
    "binary_accuracy": "Binary accuracy",
    "accuracy": "Five-class accuracy",
    "false_alarm_rate": "False alarms",
    "seen_recall": "Caught, seen types",
    "unseen_recall": "Caught, unseen types",
    "roc_auc": "ROC area",
}
_BY_DEFAULT = pl.col("budget").is_null()


def findings_page(results: pl.DataFrame, outcomes: Sequence[Outcome], account: list[str]) -> str:
    pooled = results.filter(_BY_DEFAULT, test=QUARTER)
    official = results.filter(test=TEST)
    headline = {
        "the paper's vote, by its protocol": pooled.filter(classifier=SWARM),
        "our jury, on the same rows": pooled.filter(classifier=JURY),
        f"the paper's vote on {TEST}": official.filter(classifier=SWARM),
        f"our jury on {TEST}": official.filter(_BY_DEFAULT, classifier=JURY),
    }
    tiles = {"five-class accuracy, as published": f"{np.mean(published.ACCURACY):.2f}%"}
    tiles |= {name: f"{_by_seed(own, 'accuracy').mean():.2f}%" for name, own in headline.items()}
    sections = [
        _pooled(pooled),
        _official(results.filter(protocol=OFFICIAL)),
        _papers_tables(results.filter(_BY_DEFAULT, protocol=PAPER)),
        _choices(outcomes),
        _method(account),
    ]
    seeds = results["seed"].unique(maintain_order=True)
    which = f"Seeds {seeds[0]} to {seeds[-1]}" if len(seeds) > 1 else f"Seed {seeds[0]}"
    subtitle = f"A reproduction of Bamhdi, Abrar and Masoodi, TELKOMNIKA 19(2), 2021. {which}."
    return study_page("A swarm-weighted majority vote", subtitle, tiles, sections)


def _pooled(pooled: pl.DataFrame) -> Section:
    swarm = pooled.filter(classifier=SWARM)
    members = pooled.drop_nulls("weight")
    best = members.group_by("classifier").agg(pl.mean("accuracy")).sort("accuracy", "classifier")
    rivals = {"the equal vote": EQUAL, f"its best member ({best[-1, 0]})": best[-1, 0]}
    gains = {
        f"The swarm's vote beats {rival}": _by_seed(swarm, "accuracy")
        - _by_seed(pooled.filter(classifier=name), "accuracy")
        for rival, name in rivals.items()
    }
    jury, paired = pooled.filter(classifier=JURY), swarm.filter(subset=1)
    gains = {
        "The vote reaches the published accuracy": _by_seed(swarm, "accuracy")
        - np.mean(published.ACCURACY),
        **gains,
        "Our jury beats the vote, on the same rows": _by_seed(jury, "accuracy")
        - _by_seed(paired, "accuracy"),
    }
    claims = [
        (claim, plus_minus(gain, "+.2f"), Difference.of(gain).verdict)
        for claim, gain in gains.items()
    ]
    text = [
        "The paper pools the training and test files and tests on a random quarter, so nearly "
        "every kind of attack in its test rows is also in its training rows.",
        "Figures are in percent: means over the seeds, with 95% intervals. A claim holds if its "
        "whole interval is above zero, and fails if it is below.",
    ]
    warnings = ["One seed gives no interval, so it can decide no claim."] * (len(jury) == 1)
    tables = {
        "Claims": pl.DataFrame(claims, ["Claim", "Points of accuracy", "Verdict"], orient="row"),
        "Each member alone, and the votes": _summary(pooled, _POOLED_COLUMNS),
    }
    return Section("By the paper's protocol", text, warnings, tables)


def _official(official: pl.DataFrame) -> Section:
    text = [
        "Trained on KDDTrain+ alone. The test files hold kinds of attack that it lacks, and "
        "KDDTest-21 is the part of KDDTest+ that earlier classifiers found hard. A budget is the "
        "share of false alarms that the jury's threshold spends on held-out training rows; the "
        "column shows what it really costs. Binary accuracy counts any attack class as right."
    ]
    tests = official.group_by("test", maintain_order=True)
    tables = {str(name): _summary(own, _OFFICIAL_COLUMNS) for (name,), own in tests}
    votes = official.filter(pl.col("classifier").is_in([SWARM, JURY]), test=TEST)
    recalls = {
        name: [_mean(own, f"{each}_recall") for each in CLASSES] for name, own in _named(votes)
    }
    chart = bar_chart(CLASSES, recalls, "Recall (%)")
    return Section("On the official split", text, [], tables, {f"Recall by class on {TEST}": chart})


def _papers_tables(paper: pl.DataFrame) -> Section:
    train, test = (paper.filter(classifier=SWARM, test=name) for name in (OWN_ROWS, QUARTER))
    accuracy = {
        "Subset": list(range(1, SUBSETS + 1)),
        "Here": [_mean(test.filter(subset=n), "accuracy") for n in range(1, SUBSETS + 1)],
        "Published": published.ACCURACY,
    }
    rows = {
        "Class": CLASSES,
        "Here": [round(test[f"{name}_rows"].to_numpy().mean()) for name in CLASSES],
        "Published": published.TEST_ROWS,
    }
    tables = {
        "Table 1: on the training rows": _beside(_by_subset(train), published.TABLE_1),
        "Table 2: on the test rows": _beside(_by_subset(test), published.TABLE_2),
        "Accuracy on the test rows": pl.DataFrame(accuracy),
        "Test rows": pl.DataFrame(rows),
    }
    jury = paper.filter(classifier=JURY, test=QUARTER)
    charts = {
        f"Figure 2: test {name.lower() if score != 'f1' else name}, over the subsets": bar_chart(
            CLASSES,
            {
                "published": published.TABLE_2[:, place].mean(axis=0),
                SWARM: [_mean(test, f"{each}_{score}") for each in CLASSES],
                JURY: [_mean(jury, f"{each}_{score}") for each in CLASSES],
            },
            f"{name} (%)",
        )
        for place, (score, name) in enumerate(_SCORE_NAMES.items())
    }
    text = [
        "The swarm's vote, in percent, with the published value in brackets. What the paper's "
        "tables call accuracy fits their recall and F1 only as precision, so it is shown as that. "
        "A precision is averaged over the fits that predicted its class at all."
    ]
    return Section("The paper's tables and figure", text, [], tables, charts)


def _choices(outcomes: Sequence[Outcome]) -> Section:
    def fits(protocol: str, method: str) -> list[Outcome]:
        return [o for o in outcomes if (o.trial.protocol, o.trial.method) == (protocol, method)]

    votes = {"Subsets": fits(PAPER, "voting"), "KDDTrain+": fits(OFFICIAL, "voting")}
    juries = {"Pooled rows": fits(PAPER, "jury"), "KDDTrain+": fits(OFFICIAL, "jury")}
    chosen = {name: [dict.fromkeys(o.features, 1.0) for o in own] for name, own in votes.items()}
    tables = {"How often the tree chose a feature (% of fits)": _shares("Feature", chosen)}
    for title, models in {"the swarm's vote": votes, "our jury": juries}.items():
        weights = {name: [outcome.weights for outcome in own] for name, own in models.items()}
        tables[f"Mean weights in {title} (%)"] = _shares("Member", weights)
    caption = "The swarm's best accuracy on its held-out rows: the mean and range of the fits"
    return Section("What the fits chose", tables=tables, charts={caption: _convergence(votes)})


def _method(account: list[str]) -> Section:
    return Section(
        "Method",
        [
            " ".join(account),
            "For each seed, the pooled rows are shuffled, a quarter is set aside to test, and the "
            "rest is cut into five subsets. Each subset gives one ensemble: a decision tree picks "
            "ten features, the five members learn from four fifths of the rows, and the swarm "
            "weighs their hard votes on the other fifth. Our jury learns from the first subset, "
            "and again from all five. No test row informs a feature, a weight or a threshold.",
            "Where the paper is silent: scikit-learn's defaults, categories as ordinal codes, the "
            "standard scaler, one SVM a class, one weight a member, and httptunnel as U2R and worm "
            "as R2L. A tied vote goes to normal, and then to the larger class. results.csv has "
            "every fit, test set and classifier.",
        ],
    )


def _convergence(votes: Mapping[str, Sequence[Outcome]]) -> Figure:
    lines = []
    for name, own in votes.items():
        best = 100 * np.array([outcome.convergence for outcome in own])
        steps = np.arange(best.shape[1])
        lines.append(Line(name, steps, best.mean(axis=0), best.min(axis=0), best.max(axis=0)))
    return line_chart({"": lines}, "Step", "Accuracy (%)")


def _shares(what: str, columns: Mapping[str, Sequence[Mapping[str, float]]]) -> pl.DataFrame:
    """Each name's mean over the fits of each column, where a fit that lacks it counts as 0."""
    means: dict[str, Counter[str]] = {column: Counter() for column in columns}
    for column, own in columns.items():
        for fit in own:
            means[column].update({name: 100 * value / len(own) for name, value in fit.items()})
    names = [name for name, _ in sum(means.values(), Counter[str]()).most_common()]
    shown = {column: [f"{own[name]:.0f}" for name in names] for column, own in means.items()}
    return pl.DataFrame({what: names, **shown})


def _by_subset(fits: pl.DataFrame) -> NDArray[np.float64]:
    """Means as the published tables are laid out: [subset, score, class]."""
    return np.array(
        [
            [[_mean(own, f"{name}_{score}") for name in CLASSES] for score in published.SCORES]
            for own in fits.sort("subset").partition_by("subset")
        ]
    )


def _beside(ours: NDArray[np.float64], theirs: NDArray[np.int64]) -> pl.DataFrame:
    rows = [
        (subset + 1, name, *map(_paired, ours[subset, place], theirs[subset, place]))
        for subset in range(SUBSETS)
        for place, name in enumerate(_SCORE_NAMES.values())
    ]
    return pl.DataFrame(rows, ["Subset", "Score", *CLASSES], orient="row")


def _paired(ours: float, theirs: int) -> str:
    return f"{'-' if math.isnan(ours) else format(ours, '.1f')} ({theirs})"


def _named(results: pl.DataFrame) -> list[tuple[str, pl.DataFrame]]:
    """Each classifier's lines, the jury's last."""
    ordered = results.sort(
        *(pl.col("classifier") == name for name in (WHOLE_JURY, JURY)), maintain_order=True
    )
    return [
        (name if budget is None else f"{name}, budget {budget:.0%}", own)
        for (name, budget), own in ordered.group_by("classifier", "budget", maintain_order=True)
    ]


def _summary(results: pl.DataFrame, columns: Mapping[str, str]) -> pl.DataFrame:
    rows = []
    for name, own in _named(results):
        measured = (_by_seed(own, column) for column in columns)
        rows.append((name, *(plus_minus(values) if len(values) else None for values in measured)))
    return pl.DataFrame(rows, ["Classifier", *columns.values()], orient="row")


def _by_seed(results: pl.DataFrame, column: str) -> NDArray[np.float64]:
    """A seed's five ensembles share their test rows, so they count as one measurement."""
    means = results.group_by("seed").agg(pl.col(column).cast(pl.Float64).mean()).sort("seed")
    return 100 * means[column].drop_nulls().to_numpy()


def _mean(results: pl.DataFrame, column: str) -> float:
    values = _by_seed(results, column)
    return float(values.mean()) if len(values) else math.nan
