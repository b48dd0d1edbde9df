"""An evaluation in words and tables, which the terminal and the page both show."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from rich.cells import cell_len

from flowjury.core.text import printable
from flowjury.core.wording import counted
from flowjury.evaluation.results import Evaluation, Evasion
from flowjury.metrics.intervals import Estimate

SHOWN_TYPES = 40  # at a terminal; the page and JSON have them all
SHOWN_CONFUSION = 12  # classes; a wider matrix gives way to its largest mistakes

SCORES, CONFUSION = "Attack against normal", "Confusion"

BLANK = "-"  # for a score that has no rows to be a share of

_WIDTH = 100
_LONGEST_NAME = 40
_NAMED = 10  # columns that give the label away
_NOTABLE = 0.01  # the share of rows at which a leak is a warning
_SPLITS = {"capture": "by capture", "time": "by time", "random": "at random"}
_CHANGES = {
    "none": "As they are",
    "padded": "Padded by {:,} bytes a packet",
    "delayed": "Delayed by {} s",
    "slowed": "Slowed {} times",
}

Cell = str | int
Rows = Sequence[Sequence[Cell]]


@dataclass(frozen=True)
class Topic:
    title: str
    text: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    header: Sequence[str] = ()
    rows: Rows = ()


def subject(found: Evaluation) -> str:
    rows = counted(found.rows, "row" if found.unit == "table" else found.unit)
    if found.split is None:
        return f"A {found.method} model, tested on {rows}"
    folds = f"{len(found.folds)} folds {_SPLITS[found.split]}"
    return f"The {found.method} method, cross-validated on {rows} in {folds}"


def topics(found: Evaluation, most_types: int | None = None) -> list[Topic]:
    """Those that have something to say."""
    every = (
        *(_binary(found), _by_class(found), _confusion(found), _types(found, most_types)),
        *(_folds(found), _audit(found), _robustness(found)),
    )
    return [topic for topic in every if topic.rows or topic.text or topic.warnings]


def evaluation_text(found: Evaluation) -> str:
    return topics_text(subject(found), topics(found, SHOWN_TYPES))


def topics_text(title: str, shown: Sequence[Topic]) -> str:
    lines = [title]
    for topic in shown:
        lines += ["", topic.title, *_table(topic.header, topic.rows)]
        for paragraph in (*topic.text, *(f"Note: {warning}" for warning in topic.warnings)):
            lines += textwrap.wrap(
                printable(paragraph), _WIDTH, initial_indent="  ", subsequent_indent="  "
            )
    return "\n".join(lines)


def percent(share: float | None) -> str:
    """Never 0 or 100 by rounding."""
    if share is None:
        return BLANK
    return f"{min(max(share, 1e-4), 1 - 1e-4) if 0 < share < 1 else share:.2%}"


def estimate_text(estimate: Estimate | None) -> str:
    if estimate is None:
        return BLANK
    if estimate.low is None or estimate.high is None:
        return percent(estimate.value)
    return f"{percent(estimate.value)} ({100 * estimate.low:.2f}-{100 * estimate.high:.2f})"


def _binary(found: Evaluation) -> Topic:
    binary, curves = found.binary, found.curves
    scores = {
        "Attacks caught (recall)": binary.recall,
        "Caught of types seen in training": binary.seen_recall if binary.unseen_recall else None,
        "Caught of types not seen": binary.unseen_recall,
        "False alarms": binary.false_alarm_rate,
        "Precision": binary.precision,
        "F1": binary.f1,
        "Accuracy": binary.accuracy,
        "Area under the ROC curve": curves.roc_auc if curves else None,
        "Average precision": curves.average_precision if curves else None,
    }
    rows = [(name, estimate_text(score)) for name, score in scores.items() if score]
    text = "Brackets are 95% intervals, which take the rows as independent."
    if found.grouping != "rows":
        text = (
            f"Brackets are 95% intervals, from the spread between {found.groups} {found.grouping}. "
            "A score has none if its rows are all in one of them, or if it is 0% or 100%."
        )
    return Topic(SCORES, [text], found.remarks, ("Score", "Value"), rows)


def _by_class(found: Evaluation) -> Topic:
    rows: Rows = [
        (name, own.rows, *map(estimate_text, (own.precision, own.recall, own.f1)))
        for name, own in found.per_class.items()
    ]
    text = (
        f"Accuracy {estimate_text(found.accuracy)}, macro-F1 {estimate_text(found.macro_f1)}. "
        f"Always answering {found.majority_class} scores {percent(found.majority_accuracy)}."
    )
    return Topic("By class", [text], [], ("Class", "Rows", "Precision", "Recall", "F1"), rows)


def _confusion(found: Evaluation) -> Topic:
    matrix = list(zip(found.classes, found.confusion, strict=True))
    if len(matrix) <= SHOWN_CONFUSION:
        header = ("True \\ predicted", *found.classes)
        return Topic(CONFUSION, header=header, rows=[(name, *row) for name, row in matrix])
    mistakes = [
        (true, predicted, count)
        for true, row in matrix
        for predicted, count in zip(found.classes, row, strict=True)
        if count and true != predicted
    ]
    largest = sorted(mistakes, key=lambda mistake: -mistake[2])[:SHOWN_CONFUSION]
    text = ["These are the commonest mistakes." if largest else "There are no mistakes."]
    return Topic(CONFUSION, text, [], ("True", "Predicted", "Rows"), largest)


def _types(found: Evaluation, most: int | None) -> Topic:
    words = {True: "seen", False: "not seen", None: "not recorded"}
    kinds = found.attack_types
    rows = [(k.name, words[k.seen], k.rows, estimate_text(k.recall)) for k in kinds[:most]]
    text = [f"And {len(kinds) - len(rows):,} smaller ones."] * (len(kinds) > len(rows))
    return Topic("Attack types", text, [], ("Type", "In training", "Rows", "Caught"), rows)


def _folds(found: Evaluation) -> Topic:
    rows: Rows = [
        (
            ", ".join(map(str, fold.captures or [number])),
            fold.rows,
            *map(percent, (fold.accuracy, fold.recall, fold.false_alarm_rate)),
        )
        for number, fold in enumerate(found.folds, 1)
    ]
    first = "Captures held out" if found.split == "capture" else "Fold"
    warning = (
        "A random split puts flows of one attack on both sides, which flatters any model. Split by "
        "capture or by time to see how it would do on new traffic."
    )
    warnings = [warning] * (found.split == "random" and found.unit != "table")
    return Topic("Folds", [], warnings, (first, "Rows", "Accuracy", "Caught", "False alarms"), rows)


def _audit(found: Evaluation) -> Topic:
    audit, findings = found.audit, []  # each with whether it is a warning

    def share(rows: int) -> str:
        return f"{rows:,} ({percent(rows / found.rows)})"

    if (overlap := audit.overlap) is None:
        findings.append(("To look for test rows that are also in training, add --training.", False))
    else:
        text = f"Test rows with the same features as a training row: {share(overlap.rows)}."
        if overlap.accuracy and overlap.accuracy_elsewhere:
            text += (
                f" Accuracy is {percent(overlap.accuracy.value)} on those and "
                f"{percent(overlap.accuracy_elsewhere.value)} on the others."
            )
        findings.append((text, overlap.rows >= _NOTABLE * found.rows))
    text = (
        f"Distinct rows: {share(audit.distinct_rows)}. "
        f"Rows with a duplicate of another class: {share(audit.conflicting_rows)}."
    )
    if audit.conflicting_rows:
        text += f" So no model of these features can score over {percent(audit.ceiling)}."
    findings.append((text, 1 - audit.ceiling >= _NOTABLE))
    best = ", ".join(f"{name} {percent(score)}" for name, score in audit.best_columns.items())
    if audit.giveaways:
        text = (
            f"One column alone gives the label away: {', or '.join(audit.giveaways[:_NAMED])} "
            f"(the best balanced accuracies: {best}). Check that this would hold in other traffic."
        )
        findings.append((text, True))
    elif best:
        text = f"No column alone gives the label away (the best balanced accuracies: {best})."
        findings.append((text, False))
    calm, loud = ([text for text, warns in findings if warns == side] for side in (False, True))
    return Topic("Leak audit", calm, loud)


def _robustness(found: Evaluation) -> Topic:
    def row(evasion: Evasion) -> tuple[Cell, ...]:
        name = _CHANGES[evasion.change].format(evasion.amount)
        return name, evasion.rows, evasion.changed, percent(evasion.recall)

    header = ("Attack traffic", "Rows", "Changed", "Caught")
    return Topic("Robustness", header=header, rows=[row(each) for each in found.robustness])


def _table(header: Sequence[str], rows: Rows) -> Iterator[str]:
    """Counts are aligned at the right, and percentages at their sign."""
    if not rows:
        return
    columns: list[list[str]] = []
    for name, *cells in zip(header, *rows, strict=True):
        is_count = isinstance(cells[0], int)
        texts = [_shown(name), *(f"{cell:,}" if is_count else _shown(cell) for cell in cells)]
        signs = [text.find("%") for text in texts[1:]]
        if columns and not is_count:
            shifts = (max(signs) - max(sign, 0) for sign in signs)
            texts[1:] = (" " * shift + text for shift, text in zip(shifts, texts[1:], strict=True))
        width = max(map(cell_len, texts))
        gaps = ((" " * (width - cell_len(text)), text) for text in texts)
        columns.append([gap + text if is_count else text + gap for gap, text in gaps])
    for line in zip(*columns, strict=True):
        yield "  " + "  ".join(line).rstrip()


def _shown(text: Cell) -> str:
    shown = printable(str(text))
    return shown if len(shown) <= _LONGEST_NAME else shown[: _LONGEST_NAME - 3] + "..."
