"""The study's findings as one page."""

import math

import polars as pl
from matplotlib.figure import Figure

from flowjury.learning.kpca_knn import DEFAULTS, Setting
from flowjury.outputs.study import Section, study_page
from flowjury.scoring.search import TIE_SHARE
from flowjury.studies.kpca_knn.claims import (
    CLAIMS,
    LEAST_COMPONENTS,
    Claim,
    differences,
    verdict,
)
from flowjury.studies.kpca_knn.data import Data
from flowjury.studies.kpca_knn.figures import NAMES, caption, describe
from flowjury.studies.kpca_knn.protocol import RANDOM, SHARED
from flowjury.studies.repeats import Difference, plus_minus

_RULES = {SHARED: "Ties shared", RANDOM: "Ties at random"}
_SCORES = {"accuracy": "Accuracy", "recall": "Attack recall", "false_alarm_rate": "False alarms"}


def findings_page(
    results: pl.DataFrame, data: Data, charts: dict[int, Figure], seed: int, account: list[str]
) -> str:
    tuned, draws = results.filter(tuned=True, ties=SHARED), results["draw"].n_unique()
    tiles = {
        "accuracy of always answering normal": f"{data.always_normal:.1%}",
        "accuracy of tuned kernel PCA and KNN": f"{tuned['accuracy'].to_numpy().mean():.1%}",
        "ceiling set by identical rows with both labels": f"{data.ceiling:.1%}",
        "of attack rows caught, tuned": f"{tuned['recall'].to_numpy().mean():.1%}",
        "false alarms, tuned": f"{tuned['false_alarm_rate'].to_numpy().mean():.2%}",
    }
    found = [{ties: differences(claim, results, ties) for ties in _RULES} for claim in CLAIMS]
    sections = [
        _verdicts(found, draws),
        _scores(results, data),
        Section(
            "Figures",
            ["Lines are means over the draws, and bands their 95% intervals. Many lines coincide."],
            charts={caption(number): chart for number, chart in charts.items()},
        ),
        Section(
            "Every comparison",
            ["Differences in points of accuracy, with intervals that hold jointly in a claim."],
            tables={c.text: _comparisons(c, each) for c, each in zip(CLAIMS, found, strict=True)},
        ),
        _method(data, account),
    ]
    subtitle = (
        "A reproduction of Elkhadir and Achkari Begdouri, IJECE 15(1), 2025. "
        f"{draws} draw{'s' * (draws > 1)}, seed {seed}."
    )
    return study_page("PCA or kernel PCA, then nearest neighbours", subtitle, tiles, sections)


def _verdicts(found: list[dict[str, list[Difference]]], draws: int) -> Section:
    rows = []
    for claim, by_rule in zip(CLAIMS, found, strict=True):
        first, last = claim.figures[0], claim.figures[-1]
        row = {"Claim": claim.text, "Figures": f"{first}" + f" to {last}" * (last > first)}
        for ties, each in by_rule.items():
            pair, weakest = min(
                zip(claim.pairs, each, strict=True),
                key=lambda item: (item[1].verdict != verdict(each), item[1].mean),
            )
            row[_RULES[ties]] = verdict(each)
            row[f"Deciding comparison ({ties})"] = f"{_pair(pair)}: {_difference(weakest)}"
        rows.append(row)
    text = [
        "Each claim is a set of comparisons between lines of the paper's figures, paired by draw. "
        "It holds if every difference is above zero with 95% confidence, fails if any is below, "
        "and is otherwise within noise. Differences are in points of accuracy.",
        "Many training rows are identical, often under both labels. With ties shared, all rows at "
        "the K-th distance share the remaining votes. With ties at random, some of them are taken, "
        "as by an ordinary KNN, where the order of the rows decides.",
    ]
    warnings = ["One draw gives no interval, so it can decide no claim."] * (draws == 1)
    return Section("The paper's claims", text, warnings, {"": pl.DataFrame(rows)})


def _scores(results: pl.DataFrame, data: Data) -> Section:
    rows: list[tuple[str | None, ...]] = [
        ("Always answer normal", None, f"{100 * data.always_normal:.2f}", "0.00", "0.00")
    ]
    grid, fields = results.filter(tuned=False), list(Setting._fields)

    def add(name: str, part: pl.DataFrame) -> None:
        for ties in _RULES:
            scores = [
                plus_minus(100 * part.filter(ties=ties)[score].to_numpy()) for score in _SCORES
            ]
            rows.append((name, ties, *scores))

    add("Kernel PCA, tuned on each draw's training rows", results.filter(tuned=True))
    for family, linear in {"pca": True, "kpca": False}.items():
        settings = grid.filter((pl.col("kernel") == "linear") == linear, ties=SHARED)
        means = settings.group_by(fields, maintain_order=True).agg(pl.col("accuracy").mean())
        best = means.drop("accuracy").row(means["accuracy"].round(9).arg_max() or 0, named=True)
        default = DEFAULTS[family]._asdict()
        name = f"{family}-knn's default"
        if default != best:
            add(f"{name}: {describe(default)}", grid.filter(**default))
        add(
            f"Best of its kind{f', and {name}' * (default == best)}: {describe(best)}",
            grid.filter(**best),
        )
    rows.append(("Ceiling", None, f"{100 * data.ceiling:.2f}", None, None))
    names = ["Classifier", "Ties", *(f"{name} (%)" for name in _SCORES.values())]
    text = [
        f"The {len(data.attack):,} rows hold {data.distinct:,} distinct ones. A classifier must "
        "give identical rows one answer, so none can expect more than the ceiling at the draws' "
        f"mix of classes, or more than {data.whole_ceiling:.1%} on the whole table. The best "
        "settings were picked on these test draws, which flatters them; the tuned one was not."
    ]
    table = pl.DataFrame(rows, names, orient="row")
    return Section("Scores", text, tables={"Means over the draws, with 95% intervals": table})


def _comparisons(claim: Claim, by_rule: dict[str, list[Difference]]) -> pl.DataFrame:
    columns = {"Comparison": [_pair(pair) for pair in claim.pairs]}
    for ties, each in by_rule.items():
        columns[_RULES[ties]] = [_difference(difference) for difference in each]
        columns[f"Verdict ({ties})"] = [difference.verdict for difference in each]
    return pl.DataFrame(columns)


def _method(data: Data, account: list[str]) -> Section:
    return Section(
        "Method",
        [
            " ".join(account),
            "Each draw trains on {:,} normal and {:,} attack rows, and tests on {:,} and {:,} "
            "others. The scaler and the projection see the training rows alone. Missing numbers "
            "are 0. results.csv has every draw and setting.".format(*data.sizes),
            "Where the paper is silent: K and components run from 1 to 10; Minkowski has p = 3; "
            "figures 8 to 12 use the standard scaler; distances are SciPy's, and 1 where cosine or "
            f"correlation is undefined; distances within {TIE_SHARE:g} of their size tie; an even "
            f"vote is normal. Claims are judged on {LEAST_COMPONENTS} components or more, since "
            "cosine and correlation know only a sign with fewer.",
        ],
    )


def _pair(pair: tuple[str, str]) -> str:
    return " \N{MINUS SIGN} ".join(NAMES.get(name, name) for name in pair)


def _difference(found: Difference) -> str:
    interval = "" if math.isnan(found.low) else f" ({found.low:+.3f} to {found.high:+.3f})"
    return f"{found.mean:+.3f}{interval}"
