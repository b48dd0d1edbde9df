import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from flowjury.scoring.distinct import distinct_rows

SHAPES = st.tuples(st.integers(0, 200), st.integers(1, 4))


@given(arrays(np.float64, SHAPES, elements=st.sampled_from([0.0, -0.0, 1.0, -1.0, 1e300, 5e-324])))
def test_agrees_with_numpy_and_keeps_first_appearances_in_order(rows):
    found = distinct_rows(rows)
    _, first, counts = np.unique(rows + 0.0, axis=0, return_index=True, return_counts=True)
    assert np.array_equal(found.rows, rows[np.sort(first)])
    assert np.array_equal(found.counts, counts[np.argsort(first)])
    assert np.array_equal(found.rows[found.inverse], rows)
