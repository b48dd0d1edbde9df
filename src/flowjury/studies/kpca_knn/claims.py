"""The paper's claims, as comparisons that the results can decide."""

from collections.abc import Iterable
from typing import NamedTuple

import polars as pl

from flowjury.scoring.kernels import KERNELS
from flowjury.scoring.search import DISTANCES
from flowjury.studies.kpca_knn.figures import FIGURES, rows_of
from flowjury.studies.repeats import FAILS, HOLDS, NOISE, Difference

# With one component cosine knows only a sign, as correlation does with two. Counting those
# settings against them would be unfair to a paper that names none below three.
LEAST_COMPONENTS = 3


class Claim(NamedTuple):
    text: str
    figures: range
    pairs: list[tuple[str, str]]  # in each, the first line is said to be above the second


def _above(winners: Iterable[str], field: Iterable[str]) -> list[tuple[str, str]]:
    return [(a, b) for a in winners for b in field if b not in winners]


_PROJECTIONS = ("linear", *KERNELS)
CLAIMS = [
    Claim("Cosine is the best distance", range(2, 8), _above(["cosine"], DISTANCES)),
    Claim(
        "Jaccard is the poorest distance",
        range(2, 8),
        _above([name for name in DISTANCES if name != "jaccard"], DISTANCES),
    ),
    Claim("Kernel PCA beats PCA", range(8, 10), _above(KERNELS, _PROJECTIONS)),
    Claim(
        "With cosine, sigmoid beats PCA and the other kernels",
        range(10, 12),
        _above(["sigmoid"], _PROJECTIONS),
    ),
    Claim(
        "At K = 1, RBF and sigmoid lead", range(12, 13), _above(["rbf", "sigmoid"], _PROJECTIONS)
    ),
]


def differences(claim: Claim, results: pl.DataFrame, ties: str) -> list[Difference]:
    """Each pair's difference within a draw, averaged over the settings of the claim's figures.

    The intervals hold all at once with 95% confidence (Bonferroni).
    """
    rows = pl.concat(rows_of(number, results) for number in claim.figures).unique()
    rows = rows.filter(pl.col("components") >= LEAST_COMPONENTS, ties=ties)
    line = FIGURES[claim.figures[0]].lines
    means = rows.group_by("draw", line).agg(pl.col("accuracy").sort().mean() * 100)
    by_draw = means.pivot(line, index="draw").sort("draw")
    confidence = 1 - 0.05 / len(claim.pairs)
    return [Difference.of((by_draw[a] - by_draw[b]).to_numpy(), confidence) for a, b in claim.pairs]


def verdict(found: list[Difference]) -> str:
    """A claim holds if every comparison does, and fails if any one does."""
    verdicts = {each.verdict for each in found}
    return FAILS if FAILS in verdicts else NOISE if NOISE in verdicts else HOLDS
