import numpy as np
import pytest
from scipy.stats import binomtest

from flowjury.metrics.intervals import Estimate, Sampling

HIT_AND_MISS = np.array([True, False])


@pytest.mark.parametrize(("hits", "rows"), [(0, 1), (0, 50), (50, 50), (7, 20), (3, 10**7)])
def test_independent_rows_get_the_clopper_pearson_interval(hits, rows):
    found = Sampling(np.array([hits, rows - hits])).share(HIT_AND_MISS)
    low, high = binomtest(hits, rows).proportion_ci()
    assert (found.value, found.low, found.high) == pytest.approx((hits / rows, low, high), rel=1e-4)


def test_grouped_intervals_cover_the_truth_where_independent_ones_do_not():
    random = np.random.default_rng(0)
    covered = {"grouped": 0, "independent": 0}
    for _ in range(400):
        hits = random.binomial(500, random.beta(4, 1, 12))  # 80% on average
        counts, hit = np.r_[hits, 500 - hits], HIT_AND_MISS.repeat(12)
        for name, groups in zip(covered, (np.tile(np.arange(12), 2), None), strict=True):
            found = Sampling(counts, groups).share(hit)
            covered[name] += (found.low <= 0.8 <= found.high) / 400
    assert 0.92 < covered["grouped"] < 0.995
    assert covered["independent"] < 0.3


def test_groups_without_a_spread_give_no_interval_and_no_rows_no_share():
    sampling = Sampling(np.array([3, 1, 9]), np.array([0, 0, 1]))
    hit = np.array([True, False, True])
    assert sampling.share(hit, among=np.array([True, True, False])) == Estimate(0.75, None, None)
    assert sampling.share(hit, among=hit) == Estimate(1, None, None)
    assert sampling.share(hit, among=np.zeros(3, bool)) is None
