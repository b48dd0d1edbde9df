"""`--method pca-knn` and `--method kpca-knn`."""

import logging
from dataclasses import fields

import numpy as np

from flowjury.learning.kpca_knn import Fitted, Options, fit_chain
from flowjury.learning.lesson import HeldOut, Lesson, Outcome
from flowjury.scoring.vote import Juror, Vote

OPTIONS = (*(field.name for field in fields(Options)), "tune")


def fit_neighbours(family: str, lesson: Lesson) -> Outcome:
    """Fit on all rows, then once more on four fifths to see how it scores on the rest."""

    def fit(part: Lesson, options: Options, tune: bool) -> Fitted:
        return fit_chain(
            part.rows,
            part.classes,
            kernel_family=family,
            options=options,
            tune=tune,
            seed=lesson.seed,
            n_classes=lesson.n_classes,
        )

    given = {name: value for name, value in lesson.options.items() if name != "tune"}
    parts, settings = fit(lesson, Options(**given), "tune" in lesson.options)
    if not settings["exact"]:
        logging.getLogger(__name__).info(
            "There are too many distinct rows for exact kernel PCA, so it uses seeded landmarks."
        )
    name, held_out = f"{family}-knn", None
    split, fitting, held = next(lesson.splits(5), ("", np.arange(0), np.arange(0)))
    if len(fitting) >= max(settings["neighbours"], 2):
        settled = Options(**{field.name: settings[field.name] for field in fields(Options)})
        trial = Juror(name, tuple(fit(lesson.take(fitting), settled, False).parts))
        held_out = HeldOut(split, lesson.classes[held], trial.ask(lesson.rows[held]))
    return Outcome(Vote((Juror(name, tuple(parts)),)), held_out, settings)
