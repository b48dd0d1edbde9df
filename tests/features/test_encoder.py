import polars as pl
import pytest

from flowjury.core.errors import FlowjuryError
from flowjury.features.encoder import fit_encoder

NAN, INF = float("nan"), float("inf")


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical, pl.Enum(["gre", "tcp", "udp"])])
def test_categories_are_ranked_with_unseen_last_and_missing_apart(kind):
    training = pl.DataFrame({"proto": ["tcp", "udp", "udp", None]}, {"proto": kind})
    new = pl.DataFrame({"proto": ["udp", "tcp", "gre", None]}, {"proto": kind})
    assert fit_encoder(training).encode(new).tolist() == [[0], [1], [2], [-1]]
    assert fit_encoder(training, one_hot=True).encode(new).tolist() == [
        [1, 0],
        [0, 1],
        [0, 0],
        [0, 0],
    ]


def test_a_gap_is_below_all_values_if_training_had_gaps_and_else_the_median():
    encoder = fit_encoder(pl.DataFrame({"gaps": [-3.0, None, 9.0], "whole": [1, 5, 90]}))
    new = pl.DataFrame({"whole": [None, NAN, INF, 1e300], "gaps": [None, NAN, -INF, 0.0]})
    assert encoder.encode(new).tolist() == [[-7, 5], [-7, 5], [-7, 5], [0, 1e30]]


def test_missing_columns_are_refused_by_name():
    encoder = fit_encoder(pl.DataFrame({"a": [1], "b": [2], "c": [3]}))
    with pytest.raises(FlowjuryError, match=r"lacks: a, c$"):
        encoder.encode(pl.DataFrame({"b": [1]}))


def test_text_in_a_numeric_column_is_refused():
    with pytest.raises(FlowjuryError, match="size as a number, but a row has 'big'"):
        fit_encoder(pl.DataFrame({"size": [1]})).encode(pl.DataFrame({"size": ["7", "big"]}))


def test_a_category_that_looks_like_a_number_is_still_recognised():
    encoder = fit_encoder(pl.DataFrame({"port": ["80", "80", "any"]}))
    assert encoder.encode(pl.DataFrame({"port": [80.0, 81.0]})).tolist() == [[0], [2]]


def test_a_column_s_name_is_never_a_pattern():
    frame = pl.DataFrame({"*": [1, 2], "^a.*$": ["x", "y"], "ab": [5, 6]})
    assert fit_encoder(frame).encode(frame).tolist() == [[1, 0, 5], [2, 1, 6]]
