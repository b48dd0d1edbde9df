"""From a label column to class names."""

from collections.abc import Collection, Sequence

import polars as pl

from flowjury.core.errors import FlowjuryError
from flowjury.core.schema import NO_LABELS, NORMAL_LABELS
from flowjury.flows.format import plain_name

_NORMAL = NORMAL_LABELS | {"benigntraffic"}  # as CICIoT2023 has it
_SHOWN = 12


def find_column(wanted: str, names: Collection[str]) -> str:
    """The column that the user means, whatever its case and spacing."""
    alike = [name for name in names if plain_name(name) == plain_name(wanted)]
    if wanted not in names and not alike:
        last = first_few(list(names)[-_SHOWN:])
        raise FlowjuryError(f"there is no column {wanted!r}; the last are {last}")
    return wanted if wanted in names else alike[0]


def tidy_labels(labels: pl.Series) -> pl.Series:
    """Labels that differ only in case become their commonest spelling; `unknown` becomes null."""
    counts = labels.rename("label").drop_nulls().value_counts()
    commonest: dict[str, str] = {}
    spellings = {}
    for spelling in counts.sort("count", "label", descending=[True, False])["label"]:
        plain = spelling.removesuffix(".0") if spelling[:-2].isdigit() else spelling
        if plain.lower() not in NO_LABELS:
            spellings[spelling] = commonest.setdefault(plain.lower(), plain)
    return labels.replace_strict(spellings, default=None, return_dtype=pl.String)


def name_normal(labels: pl.Series, wanted: str | None) -> tuple[pl.Series, str | None]:
    """The labels with one name for the normal class, and that name."""
    classes = sorted(labels.drop_nulls().unique())
    accepted = _NORMAL if wanted is None else {wanted.strip().lower()}
    found = [name for name in classes if name.lower() in accepted]
    if wanted is not None and not found:
        raise FlowjuryError(f"no row is labelled {wanted!r}; the labels are {first_few(classes)}")
    if len(found) > 1:
        labels = labels.replace(found[:-1], found[-1])
    return labels, found[-1] if found else None


def no_normal_class(classes: Sequence[str], wanted: str | None) -> FlowjuryError:
    called = "normal, benign or 0" if wanted is None else repr(wanted)
    return FlowjuryError(
        f"no class is called {called}; name one of {first_few(classes)} with --normal"
    )


def first_few(names: Sequence[str]) -> str:
    """For a message, which the input must not make long."""
    return ", ".join(name[:40] for name in names[:_SHOWN]) + ", ..." * (len(names) > _SHOWN)
