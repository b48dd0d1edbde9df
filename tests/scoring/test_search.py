import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from flowjury.scoring.neighbours import Neighbours
from flowjury.scoring.search import DISTANCES, NeighbourIndex


def scipy_distances(rows, points, distance):
    name = {"manhattan": "cityblock"}.get(distance, distance)
    found = cdist(rows, points, name, **({"p": 3} if distance == "minkowski" else {}))
    return np.nan_to_num(found, nan=1.0)


def brute_shares(distances, votes, k):
    shares = []
    for row in distances.round(9):
        order = row.argsort()
        edge = row[order][np.searchsorted(votes.sum(axis=1)[order].cumsum(), k - 1e-9)]
        nearer, tied = votes[row < edge].sum(axis=0), votes[row == edge].sum(axis=0)
        shares.append((nearer + tied * (k - nearer.sum()) / tied.sum()) / k)
    return np.array(shares)


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize("kind", ["continuous", "lattice"])
def test_the_nearest_points_are_scipys(distance, kind):
    rows = np.random.default_rng(1).normal(size=(900, 5))
    points, rows = np.split(rows if kind == "continuous" else (rows / 1.5).round(), [700])
    expected = scipy_distances(rows, points, distance)
    distances, found = NeighbourIndex(points, distance).nearest(rows, 7)
    np.testing.assert_allclose(distances, np.sort(expected)[:, :7], atol=1e-12)
    np.testing.assert_allclose(distances, np.take_along_axis(expected, found, 1), atol=1e-12)
    assert (np.diff(np.sort(found)) > 0).all()


@pytest.mark.parametrize("distance", DISTANCES)
@given(seed=st.integers(0, 10**6), columns=st.integers(1, 5), size=st.integers(20, 300))
def test_votes_among_ties_and_zero_vectors_match_brute_force(distance, seed, columns, size):
    random = np.random.default_rng(seed)
    points, rows = np.split(random.integers(-2, 3, (size + 25, columns)) * 1.0, [size])
    points[0] = rows[0] = 0
    votes = np.eye(3)[random.integers(0, 3, size)] * random.choice([0.5, 1, 4], (size, 1))
    ks = [1, 2, 5, 10]
    shares = NeighbourIndex(points, distance, votes).votes(rows, ks).shares(ks)
    distances = scipy_distances(rows, points, distance)
    for place, k in enumerate(ks):
        np.testing.assert_allclose(shares[:, place], brute_shares(distances, votes, k), atol=1e-9)


@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1e-60, 0), (1e60, 0), (1, 1e7)])
def test_the_scan_of_many_columns_loses_no_neighbour(unit, offset):
    random = np.random.default_rng(2)
    points = random.normal(size=(1200, 30))
    points[600:] = points[:600] + random.normal(size=(600, 30)) * 1e-7  # too near for float32
    points[:300] += offset
    rows = np.vstack([random.normal(size=(150, 30)), points[::9] + 1e-8, np.full((1, 30), 1e20)])
    index = NeighbourIndex(points * unit)
    distances, _ = index.nearest(rows * unit, 3)
    assert "_scan" in vars(index)
    np.testing.assert_allclose(distances, np.sort(cdist(rows * unit, points * unit))[:, :3], 1e-12)


def test_distances_that_differ_only_by_rounding_tie():
    model = Neighbours(np.array([[0.1], [0.3]]), np.eye(2), 1, "euclidean")
    assert 0.2 - 0.1 != 0.3 - 0.2
    assert model.apply(np.array([[0.2], [0.2001]])).tolist() == [[0.5, 0.5], [0, 1]]


@pytest.mark.parametrize("distance", DISTANCES)
def test_wild_values_give_finite_votes(distance):
    points = np.vstack([2.0 ** np.arange(-1000, 1000, 5)[:, None] * [1, -1], [[0, 0]]])
    model = Neighbours(points, np.eye(2)[np.arange(len(points)) % 2], 3, distance)
    shares = model.apply(np.array([[np.inf, -np.inf], [1e308, 0], [5e-324, 0]]))
    np.testing.assert_allclose(shares.sum(axis=1), 1)


def test_a_search_refuses_what_it_cannot_answer():
    index = NeighbourIndex(np.eye(3))
    assert index.nearest(np.empty((0, 3)), 2)[0].shape == (0, 2)
    for rows, k in [(np.eye(3), 4), (np.eye(3), 0), (np.eye(2), 1), (np.full((1, 3), np.nan), 1)]:
        with pytest.raises(ValueError, match=r"K must|columns|NaN"):
            index.nearest(rows, k)


@pytest.mark.parametrize(
    "change",
    [
        {"k": 4},
        {"k": 1.5},
        {"distance": ["cosine"]},
        {"votes": np.ones((2, 2))},
        {"votes": -np.ones((3, 2))},
        {"votes": np.array([[1.0], [0.0], [2.0]])},
        {"points": np.full((3, 2), np.nan)},
    ],
)
def test_a_damaged_part_is_refused(change):
    fields = {"points": np.eye(3), "votes": np.eye(3), "k": 1, "distance": "cosine"}
    with pytest.raises(ValueError, match=r"K|distance|vote|points"):
        Neighbours(**fields | change)
