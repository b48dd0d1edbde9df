"""NSL-KDD's files, told apart, and the paper's cut of them."""

import re
from dataclasses import dataclass
from pathlib import PurePath
from typing import NamedTuple

import numpy as np
import polars as pl

from flowjury.core.errors import FlowjuryError, InputError
from flowjury.core.tally import Tally
from flowjury.flows.sources import Inputs, Source, list_sources
from flowjury.metrics.splits import Codes
from flowjury.tables import nslkdd
from flowjury.tables.reading import assemble, read_sources

CLASSES = nslkdd.CLASSES
SUBSETS = 5
TRAIN, TEST, HARD = "KDDTrain+", "KDDTest+", "KDDTest-21"

_TEST_SHARE = 0.25
_LEAST_ROWS = 100  # of a file
# The official download also has a fifth of the training file, and each file again as ARFF.
_NAMES = {HARD: r"test.?21", TEST: r"test(?!.?21)", TRAIN: r"train(?!.*(20.?percent|20\b))"}


class Rows(NamedTuple):
    features: pl.DataFrame
    labels: pl.Series  # each is one of CLASSES
    details: pl.Series

    def take(self, index: Codes) -> "Rows":
        return Rows(self.features[index], self.labels[index], self.details[index])


def joined(parts: list[Rows]) -> Rows:
    features, labels, details = zip(*parts, strict=True)
    return Rows(pl.concat(features), pl.concat(labels), pl.concat(details))


@dataclass(frozen=True)
class Data:
    train: Rows
    tests: dict[str, Rows]  # KDDTest+, and KDDTest-21 if it was given

    def pooled(self, seed: int) -> tuple[list[Rows], Rows]:
        """The paper's protocol: both files as one, a random quarter to test, five equal subsets."""
        pool = joined([self.train, self.tests[TEST]])
        order = np.random.default_rng(seed).permutation(len(pool.labels))
        held, rest = np.split(order, [int(len(order) * _TEST_SHARE)])
        subsets = np.split(rest[: len(rest) - len(rest) % SUBSETS], SUBSETS)
        return [pool.take(subset) for subset in subsets], pool.take(held)


def load_data(inputs: Inputs, tally: Tally) -> Data:
    """Files are known by their names. Frames are taken as training, test and KDDTest-21 in turn."""
    sources = list_sources(inputs, tally)
    if all(source.frame is not None for source in sources):
        chosen = dict(zip((TRAIN, TEST, HARD), sources, strict=False))
    else:
        chosen = _by_name(sources)
    if missing := [role for role in (TRAIN, TEST) if role not in chosen]:
        raise FlowjuryError(
            f"the study needs NSL-KDD's {TRAIN} and {TEST}, with 'train' and 'test' in their "
            f"names, and found no {' or '.join(missing)}"
        )
    if unused := [source.name for source in sources if source not in chosen.values()]:
        tally.note(f"Passed over {', '.join(unused[:8])}{', ...' * (len(unused) > 8)}.")
    rows = {role: _read(chosen[role], tally) for role in (TRAIN, TEST, HARD) if role in chosen}
    return Data(rows.pop(TRAIN), rows)


def _by_name(sources: list[Source]) -> dict[str, Source]:
    names = {source: PurePath(source.name).name.lower() for source in sources}
    tables = [s for s in sources if s.named or re.search(r"\.(txt|csv|parquet|arff)", names[s])]
    chosen = {}
    for role, pattern in _NAMES.items():
        found = [source for source in tables if re.search(pattern, names[source])]
        found = [source for source in found if ".arff" not in names[source]] or found
        if len(found) > 1:
            raise FlowjuryError(
                f"both {found[0].name} and {found[1].name} look like {role}; name the files to use"
            )
        if found:
            chosen[role] = found[0]
    return chosen


def _read(source: Source, tally: Tally) -> Rows:
    table = assemble(read_sources([source], tally), tally, keep=nslkdd.FEATURES)
    if lacking := [name for name in nslkdd.FEATURES if name not in table.features.columns]:
        raise InputError(source.name, f"this is not NSL-KDD: it has no column {lacking[0]}")
    labels = table.labels
    if labels is None or labels.has_nulls() or not labels.is_in(CLASSES).all():
        raise InputError(
            source.name, "the study needs each row's attack name or class, as in the .txt files"
        )
    if len(labels) < _LEAST_ROWS:
        raise InputError(source.name, f"the study needs at least {_LEAST_ROWS} rows a file")
    details = labels if table.details is None else table.details
    return Rows(table.features.select(nslkdd.FEATURES), labels, details.rename("label_detail"))
