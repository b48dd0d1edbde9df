import numpy as np
import polars as pl

from flowjury.learning.training import fit_model
from flowjury.scoring.explain import reasons


def test_both_of_two_redundant_causes_are_named_and_noise_is_not_put_first():
    random = np.random.default_rng(0)
    attack = random.random(600) < 0.3
    frame = pl.DataFrame(
        {
            "noise": random.random(600),
            "state": np.where(attack, "S0", "SF"),
            "size": np.where(attack, 40.0, 900.0),
        }
    )
    model = fit_model(frame, np.where(attack, "scan", "normal"), unit="table")
    for text in reasons(model, frame.filter(attack)):
        assert {part.split(" (+")[0] for part in text.split("; ")[:2]} == {"state=S0", "size=40"}
