"""From the labels of a test file to the classes of a model, which may be named or cut otherwise."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from flowjury.core.errors import FlowjuryError
from flowjury.core.schema import NORMAL_LABELS
from flowjury.metrics.splits import Codes
from flowjury.scoring.model import MAX_CLASSES, Model
from flowjury.tables.labels import first_few, no_normal_class, tidy_labels

# Labels that say that a row is an attack, and nothing of its kind.
ANY_ATTACK = frozenset(
    {"attack", "attacks", "malicious", "malware", "anomaly", "anomalous", "abnormal", "1"}
)


@dataclass(frozen=True)
class AnswerKey:
    """Each series and array has one value a row."""

    classes: tuple[str, ...]  # normal first
    truth: Codes
    labels: pl.Series  # in lower case
    types: pl.Series  # the finest name of each attack; null for normal rows and unnamed attacks
    remarks: tuple[str, ...] = ()

    def codes_of(self, model: Model, prediction: pl.Series) -> Codes:
        """A model's predictions as classes of this key. With two classes, any attack is right."""
        known = {name.lower(): code for code, name in enumerate(self.classes) if code}
        codes = [0, *(known.get(name.lower(), 1) for name in model.classes[1:])]
        return np.array(codes)[prediction.cast(pl.Enum(model.classes)).to_physical().to_numpy()]

    def seen_by(self, model: Model) -> pl.Series:
        """Whether the model was trained on each row's type; null where it did not record enough."""
        named = [name.lower() for name in model.classes[1:] if name.lower() not in ANY_ATTACK]
        recorded = [name.lower() for name in model.training.attack_types]
        kind, label = pl.col("type").str.to_lowercase(), pl.col("label")
        new_class = ~label.is_in([*named, *ANY_ATTACK]) & bool(named)
        new_type = (kind != label) & bool(set(recorded) - ANY_ATTACK)
        seen = pl.when(kind.is_in([*named, *recorded])).then(True)
        rows = pl.DataFrame({"type": self.types, "label": self.labels})
        return rows.select(seen.when(new_class | new_type).then(False)).to_series()


def own_key(labels: pl.Series, details: pl.Series | None, normal: str | None) -> AnswerKey:
    """For cross-validation, where the labels themselves are the classes."""
    normals = NORMAL_LABELS if normal is None else {normal.lower()}
    names = _names(labels)
    if not normals & names.keys():
        raise no_normal_class([*names.values()], normal)
    first = next(name for key, name in names.items() if key in normals)
    classes = (first, *(name for key, name in names.items() if key not in normals))
    if len(classes) < 2:
        raise FlowjuryError(f"every labelled row is {first}; cross-validation needs attacks too")
    return _key(classes, labels, details, normals)


def normal_names(model: Model, normal: str | None) -> set[str]:
    """The labels, in lower case, that count as the model's normal class."""
    own, *attacks = (name.lower() for name in model.classes)
    if normal is None or normal.lower() == own:
        return {own, *NORMAL_LABELS.difference(attacks)}
    return {normal.lower()}


def model_key(
    model: Model, labels: pl.Series, details: pl.Series | None, normal: str | None
) -> AnswerKey:
    """For testing a model. `normal` is the file's name for its normal class, if that is unusual."""
    own = {name.lower() for name in model.classes[1:]}
    normals = normal_names(model, normal)
    if details is not None and _are_details(own, labels, details):
        is_normal = labels.str.to_lowercase().is_in(normals)
        labels = labels.zip_with(is_normal | details.is_null(), details)
    names = _names(labels)
    attacks = {key: name for key, name in names.items() if key not in normals}
    new = [name for key, name in attacks.items() if key not in own]
    if len(attacks) == len(names) and (normal or "").lower() != model.normal.lower():
        _refuse_without_normal(model, new, normal)
    spelt = next((name for key, name in names.items() if key in normals), model.normal)
    remarks = [f"The label {spelt} counts as the model's {model.normal}."] * (
        spelt.lower() != model.normal.lower()
    )
    # Classes can be compared only if both sides name kinds of attack, and share a name.
    if new and (len(new) == len(attacks) or own <= ANY_ATTACK):
        remarks.append(
            f"The labels ({first_few([*attacks.values()])}) are not the model's attack classes "
            f"({first_few(model.classes[1:])}), so only attack against normal is scored."
        )
        classes = (model.normal, "attack" if model.normal.lower() != "attack" else "other")
        return _key(classes, labels, details, normals, remarks)
    if new:
        remarks.append(
            f"The model has no class {first_few(new)}. It cannot name those rows, which count as "
            "wrong by class, but it can still flag them as attacks."
        )
    return _key((*model.classes, *new), labels, details, normals, remarks)


def _are_details(own: set[str], labels: pl.Series, details: pl.Series) -> bool:
    """Whether the model learned the detailed labels as its classes."""
    coarse, fine = (each.unique().str.to_lowercase().is_in(own).any() for each in (labels, details))
    return fine and (not coarse or bool(own & ANY_ATTACK and own - ANY_ATTACK))


def _refuse_without_normal(model: Model, new: list[str], normal: str | None) -> None:
    """Else a normal class under a strange name would be scored as an attack."""
    if normal is not None:
        raise FlowjuryError(f"no row is labelled {normal!r}")
    known = ANY_ATTACK | {name.lower() for name in model.training.attack_types}
    if strange := [name for name in new if name.lower() not in known]:
        raise FlowjuryError(
            f"no label says normal, and the model does not know {first_few(strange)}; name the "
            f"normal class with --normal, or give --normal {model.normal} if all rows are attacks"
        )


def _names(labels: pl.Series) -> dict[str, str]:
    """Each label in lower case, commonest first, with its commonest spelling."""
    counts = labels.rename("label").value_counts().sort("count", "label", descending=[True, False])
    names: dict[str, str] = {}
    for name in counts["label"]:
        names.setdefault(name.lower(), name)
        if len(names) > MAX_CLASSES:
            raise FlowjuryError(
                f"the labels hold over {MAX_CLASSES} classes ({first_few([*names.values()])}); "
                "is that the right column?"
            )
    return names


def _key(
    classes: tuple[str, ...],
    labels: pl.Series,
    details: pl.Series | None,
    normals: Collection[str],
    remarks: Sequence[str] = (),
) -> AnswerKey:
    folded = labels.str.to_lowercase()
    codes = {name.lower(): code for code, name in enumerate(classes) if code}
    truth = folded.replace_strict(codes | dict.fromkeys(normals, 0), default=1)
    types = tidy_labels(labels if details is None else details.fill_null(labels))
    types = types.set((truth == 0) | types.str.to_lowercase().is_in(ANY_ATTACK), None)
    return AnswerKey(classes, truth.to_numpy().astype(np.intp), folded, types, tuple(remarks))
