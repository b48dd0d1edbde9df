import gzip

import polars as pl
import pytest

from flowjury.core.addresses import parse_addresses
from flowjury.core.errors import InputError
from flowjury.rules.lists import read_list


@pytest.fixture
def read(tmp_path):
    def run(content):
        (tmp_path / "feed.txt").write_bytes(content)
        return read_list(tmp_path / "feed.txt")

    return run


@pytest.mark.parametrize(
    "content",
    [
        b"192.0.2.4\n192.0.2.5",
        b"\xef\xbb\xbf192.0.2.4\r\n\r\n 192.0.2.5 \r\n",
        b"; A feed\n192.0.2.4/31 ; REF123\n",
        b"# caf\xe9\n192.0.2.4\t7\n192.0.2.5 # 192.0.2.6\n",
        b'ip,seen\n"192.0.2.4","2027-01-01"\n,\n192.0.2.5,2027-01-02\n',
        b"192.0.2.4:443\n192.0.2[.]5\n",
        b"192.0.2.4 - 192.0.2.5\n",
        b"192.0.2.5/31\n",
        b"192.000.002.004\n::ffff:192.0.2.5\n",
    ],
)
def test_feeds_as_they_are_published(read, content):
    hi, lo, _ = parse_addresses(pl.Series([f"192.0.2.{last}" for last in (3, 4, 5, 6)]))
    assert read(content).contains(hi, lo).tolist() == [False, True, True, False]


def test_a_feed_may_have_no_entries_today(read, caplog):
    assert len(read(b"# nothing to report\n")) == len(read(b"")) == 0
    assert caplog.text.count("lists no addresses") == 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"# x\n192.0.2.1\n192.0.2\n", "line 3: '192.0.2' is not an address"),
        (b"evil.example\n192.0.2.1\n", "line 1: 'evil.example'"),
        (b"<html>\n<body>Rate limit", "line 1"),
        (b"192.0.2.1\nTotal\n", "line 2"),
        (b"Forbidden\n", "line 1"),
        (b"192.0.2.1, 192.0.2.2\n", "line 1: two addresses"),
        (b"192.0.2.9-192.0.2.1\n", "ends before"),
        (b"192.0.2.9-2001:db8::1\n", "mixes"),
        (gzip.compress(b"192.0.2.1\n", mtime=0), "unpack it"),
    ],
)
def test_anything_else_is_refused_by_line(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)
