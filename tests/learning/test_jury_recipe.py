from dataclasses import fields

import numpy as np
import polars as pl
import pytest

from flowjury.learning.lesson import Sample
from flowjury.learning.members import MEMBERS
from flowjury.learning.novelty import novelty_chain
from flowjury.learning.training import fit_model
from flowjury.scoring.model_file import model_bytes
from flowjury.scoring.vote import Juror


def attacks_along(axes, seed):
    """1,200 normal rows, then 100 of each attack type, which is far out along its own axis."""
    types = np.concatenate([np.full(1200, -1), np.repeat(axes, 100)])
    rows = np.random.default_rng(seed).normal(10, 1, (len(types), 6))
    rows[types >= 0, types[types >= 0]] += 12
    return pl.DataFrame(rows), types


def test_the_novelty_juror_sits_where_attack_types_differ_and_catches_a_new_one():
    frame, types = attacks_along([0, 1, 2], seed=0)
    seated, blind = (
        fit_model(frame, types >= 0, unit="table", details=details, false_alarms=0.02)
        for details in (types, None)
    )
    new, kinds = attacks_along([5], seed=1)
    assert seated.vote.jurors[-1].name == "novelty"
    assert seated.attacks(new)[kinds == 5].mean() > 0.9
    assert seated.attacks(new)[kinds < 0].mean() < 0.06
    assert blind.attacks(new)[kinds == 5].mean() < 0.5
    assert seated.threshold == seated.training.choices["thresholds"]["0.02"]


def test_the_novelty_juror_is_dismissed_where_it_adds_nothing():
    frame, types = attacks_along([0, 0, 0], seed=0)
    model = fit_model(frame, types >= 0, unit="table", details=np.arange(len(types)) % 3)
    assert model.training.choices["novelty"]["weight"] == 0
    assert "novelty" not in [juror.name for juror in model.vote.jurors]


def test_a_compact_jury_is_under_2_mb_even_on_pure_noise():
    rows = np.random.default_rng(0).normal(size=(3000, 8))
    model = fit_model(pl.DataFrame(rows), np.arange(3000) % 2, unit="channel", compact=True)
    assert len(model_bytes(model)) < 2_000_000


@pytest.mark.parametrize("name", [*MEMBERS, "novelty"])
def test_no_member_stores_a_training_row_and_each_copes_with_an_absent_class(name):
    frame, types = attacks_along([0], seed=0)
    rows = frame.to_numpy(order="c")
    sample = Sample(rows, 2 * (types >= 0), np.ones(len(rows)), 3)
    chain = novelty_chain(sample, 0) if name == "novelty" else MEMBERS[name](sample, 0, True)
    shares = Juror(name, chain).ask(rows)
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert shares[types < 0, 0].mean() > 0.8 > 0.3 > shares[types >= 0, 0].mean()
    for part in chain:
        for array in (getattr(part, field.name) for field in fields(part)):
            if np.ndim(array) == 2 and array.shape[1] == rows.shape[1]:
                assert not np.isclose(array[:, None], rows).all(axis=2).any()
        rows = part.apply(rows)
