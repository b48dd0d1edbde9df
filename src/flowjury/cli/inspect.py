"""flowjury inspect"""

import json as json_text
import textwrap
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from flowjury.core.text import printable

if TYPE_CHECKING:
    from flowjury.scoring.model import Model


def inspect(model: Path, /, *, json: bool = False) -> None:
    """Show what a model is and how it scored.

    ```
    flowjury inspect site.fjm
    flowjury inspect site.fjm --json
    ```

    Parameters
    ----------
    model
        A file that `flowjury train` wrote.
    json
        Print one JSON object.
    """
    from flowjury.scoring.model_file import load_model

    loaded = load_model(model)
    if json:
        print(json_text.dumps(_facts(loaded), indent=2))
    else:
        print("\n".join(printable(line).rstrip() for line in _lines(loaded)))


def validation_line(model: "Model") -> str:
    validation = model.training.validation
    if validation is None:
        return "There were too few rows to hold any out, so the model is not validated."
    normal, *attacks = validation.confusion
    caught = _share(sum(sum(row[1:]) for row in attacks), sum(map(sum, attacks)))
    return (
        f"On {sum(map(sum, validation.confusion)):,} rows held out {validation.split}: "
        f"{caught} of attacks caught, {_share(sum(normal[1:]), sum(normal))} false alarms."
    )


def _facts(model: "Model") -> dict[str, Any]:
    weights = zip(model.vote.jurors, model.vote.weights.tolist(), strict=True)
    return {
        "unit": model.unit,
        "classes": model.classes,
        "normal": model.normal,
        "threshold": model.threshold,
        "false_alarm_rate": model.false_alarm_rate,
        "jurors": {juror.name: weight for juror, weight in weights},
        "features": model.features,
        "inputs": model.inputs,
        **asdict(model.training),
    }


def _lines(model: "Model") -> Iterator[str]:
    training = model.training
    rule = "the winner of the vote"
    if model.threshold is not None:
        rule = f"an attack from a score of {model.threshold:.4g}"
    facts = {
        "Unit": model.unit,
        "Method": f"{training.method}, seed {training.seed}",
        "Verdict": rule,
        "Jurors": ", ".join(f"{n} {weight:.0%}" for n, weight in _facts(model)["jurors"].items()),
        "Features": ", ".join(model.features),
        "Attack types": ", ".join(training.attack_types),
        **{name.replace("_", " ").capitalize(): _plain(v) for name, v in training.choices.items()},
    }
    for name, text in facts.items():
        yield from textwrap.wrap(
            text, 100, initial_indent=f"{name:15} ", subsequent_indent=" " * 16
        )
    yield from ("", validation_line(model), "")
    width = max(map(len, ("Class", *model.classes)))
    yield f"{'Class':{width}}  {'Rows':>11}  {'Held out':>9}  {'Precision':>9}  {'Recall':>7}"
    for code, name in enumerate(model.classes):
        line = f"{name:{width}}  {training.rows[code]:>11,}"
        if training.validation:
            confusion = training.validation.confusion
            right, held = confusion[code][code], sum(confusion[code])
            precision = _share(right, sum(row[code] for row in confusion))
            line += f"  {held:>9,}  {precision:>9}  {_share(right, held):>7}"
        yield line


def _plain(value: Any, nested: bool = False) -> str:
    if isinstance(value, dict) and not nested:
        return ", ".join(
            f"{name.replace('_', ' ')}: {_plain(item, True)}" for name, item in value.items()
        )
    if isinstance(value, list) and value:
        return f"{value[0]} at first, {value[-1]} at last"
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.2%}" if whole else "n/a"
