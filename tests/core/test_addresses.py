import re
from ipaddress import IPv6Address, ip_address, ip_network

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowjury.core.addresses import IPV4_PREFIX, address_text, in_networks, parse_addresses


def parse(*texts):
    hi, lo, valid = parse_addresses(pl.Series(texts, dtype=pl.String))
    return [
        int(h) << 64 | int(low) if ok else None for h, low, ok in zip(hi, lo, valid, strict=True)
    ]


def number(address):
    return int(address) | (IPV4_PREFIX if address.version == 4 else 0)


@given(st.lists(st.ip_addresses()))
def test_addresses_parse_as_the_standard_library_has_them(addresses):
    expected = [number(address) for address in addresses]
    assert parse(*map(str, addresses)) == expected
    assert parse(*(address.exploded.upper() for address in addresses)) == expected


@given(
    st.lists(st.lists(st.sampled_from([":", "::", "1", "fe80", "1.2.3.4", "g", "\0"])), max_size=50)
)
def test_only_what_the_standard_library_accepts_is_an_address(pieces):
    def reference(text):
        try:
            return number(ip_address(text))
        except ValueError:
            return None

    texts = ["".join(parts) for parts in pieces]
    assert parse(*texts) == [reference(text) for text in texts]


@pytest.mark.parametrize(
    "text", [None, "", "192.168.", "1.2.3", "1.2.3.256", "1.2.3.4.5", "1::2::3"]
)
def test_a_broken_address_does_not_disturb_its_neighbours(text):
    assert parse("::1", text, "::2") == [1, None, 2]


@given(st.ip_addresses(), st.ip_addresses(), st.integers(0, 32))
def test_membership_matches_the_standard_library(address, base, prefix):
    if isinstance(address, IPv6Address) and address.ipv4_mapped:
        return
    hi, lo, _ = parse_addresses(pl.Series([str(address)]))
    assert address_text(int(hi[0]), int(lo[0])) == str(address)
    for anchor in (address, base) if base.version == address.version else (address,):
        network = ip_network((anchor, prefix * anchor.max_prefixlen // 32), strict=False)
        assert in_networks(hi, lo, [network])[0] == (address in network)


@given(st.lists(st.lists(st.text("0129/:é\0", max_size=4), min_size=3, max_size=5), max_size=50))
def test_dotted_numbers_are_read_as_decimal_octets(rows):
    def reference(parts):
        decimal = all(re.fullmatch("[0-9]{1,3}", part) and int(part) < 256 for part in parts)
        if len(parts) == 4 and decimal:
            return IPV4_PREFIX | int.from_bytes(bytes(map(int, parts)))
        return None

    rows = [parts for parts in [*rows, ["255"] * 4, ["010"] * 4] if "::" not in "".join(parts)]
    assert parse(*map(".".join, rows)) == [reference(parts) for parts in rows]
