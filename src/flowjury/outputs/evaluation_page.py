"""An evaluation as one self-contained page."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from flowjury.evaluation.results import Evaluation
from flowjury.metrics.curves import Curves
from flowjury.outputs.charts import Line, heat_map, line_chart
from flowjury.outputs.evaluation import (
    BLANK,
    CONFUSION,
    SCORES,
    SHOWN_CONFUSION,
    Topic,
    percent,
    subject,
    topics,
)
from flowjury.outputs.study import Section, study_page


def evaluation_page(found: Evaluation, account: Sequence[str]) -> str:
    """`account` says what was read."""
    headline = {
        "of attacks caught": found.binary.recall,
        "false alarms": found.binary.false_alarm_rate,
        "accuracy by class": found.accuracy,
        "macro-F1": found.macro_f1,
    }
    tiles = {meaning: percent(score.value) for meaning, score in headline.items() if score}
    tiles["accuracy of always answering the largest class"] = percent(found.majority_accuracy)
    sections = [_section(topic, found) for topic in topics(found)]
    return study_page("Evaluation", subject(found), tiles, [*sections, Section("Input", account)])


def _section(topic: Topic, found: Evaluation) -> Section:
    if topic.title == CONFUSION and len(found.classes) <= SHOWN_CONFUSION:
        grid = heat_map(found.confusion, found.classes, found.classes, "True", "Predicted")
        return Section(topic.title, charts={"Rows, shaded by their share of the true class": grid})
    table = pl.DataFrame(topic.rows, topic.header, orient="row")
    tables = {"": table.with_columns(pl.col(pl.String).replace(BLANK, None))} if topic.rows else {}
    charts = _curves(found, found.curves) if topic.title == SCORES and found.curves else {}
    return Section(topic.title, topic.text, topic.warnings, tables, charts)


def _curves(found: Evaluation, curves: Curves) -> dict[str, Figure]:
    def chart(x: list[float], y: list[float], axes: tuple[str, str], guess: list[float]) -> Figure:
        lines = [Line("At each threshold", 100 * np.array(x), 100 * np.array(y))]
        lines.append(Line("A guess", [0.0, 100.0], 100 * np.array(guess)))
        scores = {"False alarms": binary.false_alarm_rate, "Recall": binary.recall}
        across, up = ((scores | {"Precision": binary.precision})[name] for name in axes)
        if across and up:
            lines.append(Line("As it is set", [100 * across.value], [100 * up.value]))
        x_label, y_label = (f"{name} (%)" for name in axes)
        return line_chart({"": lines}, x_label, y_label, limits={"": (-2, 102)})

    binary, attacks = found.binary, curves.precision[-1]
    roc = [0, *curves.false_alarm_rate], [0, *curves.recall]
    # In steps, as average precision measures it: between two thresholds it is not linear.
    steps = np.repeat(roc[1], 2)[1:-1].tolist(), np.repeat(curves.precision, 2).tolist()
    return {
        "The ROC curve": chart(*roc, ("False alarms", "Recall"), [0, 1]),
        "Precision against recall": chart(*steps, ("Recall", "Precision"), [attacks] * 2),
    }
