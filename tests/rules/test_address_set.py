from ipaddress import IPv4Network, IPv6Network

import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from flowjury.core.addresses import parse_addresses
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
