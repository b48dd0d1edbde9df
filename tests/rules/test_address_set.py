from ipaddress import IPv4Address, IPv4Network, IPv6Network

import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from flowjury.core.addresses import IPV4_PREFIX, parse_addresses
from flowjury.rules.address_set import AddressSet

# Few free bits, so that networks overlap; for IPv6 they straddle the two halves.
FOUR = st.tuples(st.integers(0, 255).map(lambda n: n << 12 | 1 << 31), st.integers(8, 32))
SIX = st.tuples(st.integers(0, 255).map(lambda n: n << 60 | 1 << 127), st.integers(56, 128))
NETWORKS = FOUR.map(lambda n: IPv4Network(n, False)) | SIX.map(lambda n: IPv6Network(n, False))


@given(st.lists(NETWORKS, max_size=8), st.lists(NETWORKS, min_size=1, max_size=8))
def test_agrees_with_the_standard_library(networks, others):
    probes = [n[end] + step for n in networks + others for end in (0, -1) for step in (-1, 0, 1)]
    hi, lo, _ = parse_addresses(pl.Series(map(str, probes)))
    found = AddressSet.parse(pl.Series(map(str, networks), dtype=pl.String)).contains(hi, lo)
    assert found.tolist() == [any(probe in network for network in networks) for probe in probes]


def test_a_large_set_agrees_with_a_bitmap():
    """At both ends of the address space, where the index begins and ends."""
    rng, span = np.random.default_rng(0), 1 << 18
    for base in (0, (1 << 32) - span):
        firsts = np.append(rng.integers(span, size=3000), [0, span - 1])
        lasts = np.minimum(firsts + (rng.pareto(1, len(firsts)) * 3).astype(int), span - 1)
        expected = np.zeros(span, bool)
        for first, last in zip(firsts, lasts, strict=True):
            expected[first : last + 1] = True
        ends = ([str(IPv4Address(base + int(n))) for n in side] for side in (firsts, lasts))
        ranges = AddressSet.parse(pl.Series(map("-".join, zip(*ends, strict=True))))
        lo = np.arange(span, dtype=np.uint64) + (IPV4_PREFIX + base)
        assert 0.05 < expected.mean() < 0.95
        assert (ranges.contains(np.zeros_like(lo), lo) == expected).all()
