"""The table of `--method` recipes. A new method is one function and one line here."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from flowjury.learning.jury_recipe import fit_jury
from flowjury.learning.lesson import Lesson, Outcome
from flowjury.learning.neighbour_recipe import OPTIONS, fit_neighbours
from flowjury.learning.voting_recipe import fit_voting


@dataclass(frozen=True)
class Recipe:
    fit: Callable[[Lesson], Outcome]
    options: tuple[str, ...] = ()  # the settings of its own that it takes
    one_hot: bool = False  # each category is a column, not a code
    zero_fill: bool = False  # a missing number is 0


RECIPES = {
    "jury": Recipe(fit_jury),
    "voting": Recipe(fit_voting),
    "pca-knn": Recipe(partial(fit_neighbours, "pca"), OPTIONS, one_hot=True, zero_fill=True),
    "kpca-knn": Recipe(partial(fit_neighbours, "kpca"), OPTIONS, one_hot=True, zero_fill=True),
}
