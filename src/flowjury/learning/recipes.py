"""The table of `--method` recipes. A new method is one function and one line here."""

from collections.abc import Callable
from dataclasses import dataclass

from flowjury.learning.jury_recipe import fit_jury
from flowjury.learning.lesson import Lesson, Outcome


@dataclass(frozen=True)
class Recipe:
    fit: Callable[[Lesson], Outcome]
    options: tuple[str, ...] = ()  # the settings of its own that it takes
    one_hot: bool = False  # each category is a column, not a code
    zero_fill: bool = False  # a missing number is 0


RECIPES = {
    "jury": Recipe(fit_jury),
}
