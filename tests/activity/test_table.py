import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowjury.activity import caps, table
from flowjury.activity.channels import channels_of
from flowjury.activity.intake import columns_of
from flowjury.activity.table import Activity
from flowjury.core.addresses import address_texts
from flowjury.core.errors import FlowjuryError
from flowjury.core.home import Home
from flowjury.simulation.network import simulate
from tests.traffic import HOST, IGNORED, PEER, addresses, batch, every, flows


def activity_of(*batches, home=()):
    activity = Activity()
    for each in batches:
        activity.add(columns_of(each, Home.parse(home)))
    return activity


def content(activity):
    return [sorted(cell.tobytes() for cell in part) for part in activity.settled()]


def channel(frame, **options):
    return channels_of(activity_of(batch(frame), **options)).frame.row(0, named=True)


@pytest.fixture(scope="module")
def past_the_caps():
    attacks = [("horizontal-scan", {"targets": 4000, "rate": 50, "inside": False}), "beacon"]
    attacks += [("inbound-flood", {"flows": 3000, "spoofed": True})]
    return batch(simulate(4, hosts=8, hours=3, ipv6=0.5, attacks=attacks).flows)


def test_channel_sums_match_a_plain_group_by():
    rows = batch(simulate(1, hosts=10, hours=3, ipv6=0.5).flows)
    rows = rows.filter(pl.Series(Home().holds(rows, "src")), pl.col("proto") != "icmp")
    expected = rows.group_by("src_ip", "dst_ip", "dst_port", "proto").agg(
        pl.len(),
        pl.col("src_packets").sum(),
        pl.col("ts").min().dt.epoch(),
        hours=pl.col("ts").dt.truncate("1h").n_unique(),
    )
    frame = channels_of(activity_of(rows)).frame
    ends = address_texts(frame, "host"), address_texts(frame, "peer")
    got = frame.select(*ends, "port", "flows", "packets_out", "first", "hours")
    assert sorted(got.rows()) == sorted(expected.drop("proto").rows())


@given(st.integers(0, 2**32 - 1), st.integers(1, 9), st.sampled_from([50, 700, 1 << 18]))
def test_no_order_cut_or_moment_of_folding_changes_a_byte(past_the_caps, seed, parts, fold_after):
    random = np.random.default_rng(seed)
    rows = random.permutation(len(past_the_caps))
    pieces = np.split(rows, np.sort(random.integers(0, len(rows), parts)))
    expected = content(activity_of(past_the_caps))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(table, "_FOLD_AFTER", fold_after)
        merged = activity_of(*(past_the_caps[piece] for piece in pieces[::2]))
        for piece in pieces[1::2]:
            for shard in activity_of(past_the_caps[piece]).shards(3):
                merged.merge(Activity.from_bytes(shard.to_bytes()))
        assert content(merged) == expected
    assert expected[1], "nothing was folded"


def test_a_wide_scan_is_capped_yet_counted_and_spares_the_hosts_other_channels():
    scan = flows(
        np.linspace(0, 3000, 60_000), dst=addresses("198.18", 60_000), port=23, ending=IGNORED
    )
    retry = flows(every(30, 0.8), port=6667, ending=IGNORED)
    activity = activity_of(batch(pl.concat([scan, retry])))
    frame = channels_of(activity).frame
    assert len(activity) == caps.FAILURES + 2
    assert frame["flows"].sum() == len(scan) + len(retry)
    assert frame["weight"].sum() == pytest.approx(60_000, rel=0.1)
    assert frame.filter(port=6667)["flows"].item() == len(retry)


def test_targets_that_are_scanned_every_hour_are_counted_once():
    targets = addresses("198.18", 5000)
    scans = [flows(3600 * n + np.arange(5000) / 9, dst=targets, ending=IGNORED) for n in range(4)]
    frame = channels_of(activity_of(batch(pl.concat(scans)))).frame
    assert frame["weight"].sum() == pytest.approx(5000, rel=0.1)


@pytest.mark.parametrize(
    ("src", "dst", "home", "host", "inbound"),
    [
        (HOST, PEER, (), HOST, False),
        (PEER, HOST, (), HOST, True),
        (HOST, "10.9.9.9", (), HOST, False),
        (PEER, "192.0.2.1", (), PEER, False),
        (HOST, PEER, "203.0.113.0/24", PEER, True),
        ("2001:db8::1", "fd00::1", (), "fd00::1", True),
    ],
)
def test_whose_flow_it_is(src, dst, home, host, inbound):
    frame = channels_of(activity_of(batch(flows([0], src, dst)), home=home)).frame
    assert (address_texts(frame, "host").item(), frame["inbound"].item()) == (host, inbound)


def test_what_a_source_lacks_stays_unknown():
    row = channel(flows([0, 1], ending={}))
    assert [row[name] for name in ("sent", "received", "packets_out", "longest")] == [None] * 4
    assert (row["flows"], row["answered"], row["silent"]) == (2, 0, 0)


def test_a_wild_byte_count_is_held_to_what_the_packets_carried():
    assert channel(flows([0], src_bytes=2**62))["sent"] == 620


@pytest.mark.parametrize("period", [5, 60, 1800])
@pytest.mark.parametrize("jitter", [0, 0.5])
def test_a_timer_is_steady_at_any_period(period, jitter):
    gaps = period * (1 + np.random.default_rng(0).uniform(-jitter, jitter, 86400 // period))
    row = channel(flows(gaps.cumsum()))
    assert row["period"] == pytest.approx(period, rel=0.15)
    assert row["steadiness"] > 0.95
    assert (row["jitter"] > 0.05) == (jitter > 0)


def test_random_arrivals_are_not_steady():
    row = channel(flows(np.random.default_rng(0).exponential(200, 400).cumsum()))
    assert row["steadiness"] == pytest.approx(0.44, abs=0.1)


def test_a_timer_is_found_behind_bursts():
    row = channel(flows((every(900, 12)[:, None] + [0, 4, 9]).ravel()))
    assert (row["period"], row["steadiness"]) == (pytest.approx(900, rel=0.02), 1)


def test_dropped_hours_are_as_if_never_added(past_the_caps):
    activity = activity_of(past_the_caps)
    first = next(iter(activity.hours()))
    activity.drop_hours([first])
    later = past_the_caps.filter(pl.col("ts").dt.epoch("s") // 3600 > first)
    assert content(activity) == content(activity_of(later))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda d: d[:-1], "damaged"),
        (lambda d: b"", "damaged"),
        (lambda d: d[:4] + b"\x09" + d[5:], "later"),
    ],
)
def test_stored_activity_is_checked(damage, cause):
    with pytest.raises(FlowjuryError, match=cause):
        Activity.from_bytes(damage(activity_of(batch(flows([0]))).to_bytes()))
