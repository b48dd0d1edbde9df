import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowjury.core.strings import fixed_width, text_codes

TEXTS = st.lists(st.none() | st.text("ab.é\0", max_size=26), max_size=20)


def in_pieces(pieces, skip):
    """A column of several chunks, each a slice that does not start at its buffers' start."""
    chunks = [pl.Series(piece, dtype=pl.String)[skip:] for piece in pieces]
    return pl.concat(chunks, rechunk=False)


@given(st.lists(TEXTS, min_size=1, max_size=3), st.integers(0, 9), st.sampled_from([1, 2, 3]))
def test_rows_hold_the_texts_that_fit(pieces, skip, words):
    texts = in_pieces(pieces, skip)
    matrix, lengths = fixed_width(texts, words)
    encoded = [None if text is None else text.encode() for text in texts]
    fitting = [data if data is not None and len(data) <= 8 * words else None for data in encoded]
    assert lengths.tolist() == [-1 if data is None else len(data) for data in fitting]
    assert matrix.tobytes() == b"".join((data or b"").ljust(8 * words, b"\0") for data in fitting)


def test_texts_in_many_buffers_and_in_any_order():
    texts = pl.Series([f"a text of some length {n}" for n in range(50_000)]).shuffle(seed=0)
    assert fixed_width(texts, 6)[0].view("S48").ravel().astype(str).tolist() == texts.to_list()


def test_a_column_of_another_type_is_never_read_as_text():
    with pytest.raises(TypeError):
        fixed_width(pl.Series(np.arange(3)), 1)


@given(
    TEXTS, st.lists(st.text("ab.", min_size=1, max_size=8), min_size=1, max_size=16, unique=True)
)
def test_codes_are_places_among_the_names(others, names):
    texts = [*others, *names, *(name + "\0" for name in names)]
    expected = [names.index(text) if text in names else -1 for text in texts]
    assert text_codes(pl.Series(texts, dtype=pl.String), tuple(names)).tolist() == expected
