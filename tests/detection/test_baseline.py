from pathlib import Path

import polars as pl
import pytest

import flowjury
from flowjury.detection import baseline as stored
from flowjury.detection.baseline import load_baseline
from tests.traffic import HOST, IGNORED, PEER, browsing, detect, every, flows, serious

CLOUD = "198.18.0.1"
DAY = 86400


def device(start=0):
    """A sensor that reports to its cloud every ten minutes, and asks the time."""
    clock = flows(every(1024, 12, start), dst="198.18.9.9", port=123, proto="udp", src_bytes=48)
    return pl.concat([flows(every(600, 12, start), dst=CLOUD), clock])


@pytest.fixture(scope="module")
def learned():
    return flowjury.baseline(pl.concat([device(), browsing("10.0.0.6")]))


def test_more_of_the_same_is_silent(learned):
    later = browsing("10.0.0.6", seed=1)
    assert len(detect(device(DAY), later)) == 1
    assert list(detect(device(DAY), later, baseline=learned)) == []


def test_a_quiet_channel_to_a_new_peer_stands_out_on_a_device_and_not_on_a_desktop(learned):
    def visits(host):
        return flows(
            [DAY + 50, DAY + 700, DAY + 790, DAY + 4000, DAY + 9000],
            host,
            duration=40.0,
            dst_bytes=9,
        )

    traffic = device(DAY), visits(HOST), visits("10.0.0.6")
    assert serious(*traffic) == []
    (incident,) = serious(*traffic, baseline=learned)
    assert (incident.kind, incident.host, incident.peers[0].ip) == ("departure", HOST, PEER)


def test_a_surge_to_a_familiar_peer_stands_out(learned):
    surge = flows([DAY + 5], dst=CLOUD, src_bytes=4 * 10**7, src_ip_bytes=5 * 10**7)
    (incident,) = serious(device(DAY), surge, baseline=learned)
    assert "far more than it ever has" in incident.summary


def test_a_present_infection_is_not_learned_as_normal():
    def infection(start):
        return flows(every(20, 12, start), port=4321, ending=IGNORED)

    learned = flowjury.baseline(pl.concat([device(), infection(0)]))
    (incident,) = serious(device(DAY), infection(DAY), baseline=learned)
    assert (incident.kind, incident.severity) == ("persistent-retry", "high")


def test_a_baseline_is_the_same_after_saving(tmp_path):
    learned = flowjury.baseline(device(), home="10.0.0.0/24")
    learned.save(tmp_path / "site.baseline")
    traffic = device(DAY), flows([DAY], port=4321)
    assert load_baseline(tmp_path / "site.baseline").home == learned.home
    assert list(detect(*traffic, baseline=tmp_path / "site.baseline")) == list(
        detect(*traffic, baseline=learned)
    )


def test_version_1_opens_whole():
    old = load_baseline(Path(__file__).parents[1] / "fixtures" / "v1" / "site.baseline")
    (incident,) = detect(device(DAY), flows([DAY], port=4321), baseline=old)
    assert (incident.kind, len(old.habits)) == ("departure", 2)


def test_a_damaged_or_later_baseline_is_refused(learned, tmp_path, monkeypatch):
    path = tmp_path / "site.baseline"
    with monkeypatch.context() as patch:
        patch.setattr(stored, "VERSION", 2)
        learned.save(path)
    with pytest.raises(flowjury.FlowjuryError, match="later flowjury"):
        load_baseline(path)
    for data in (b"", path.read_bytes()[:-40], b"PAR1 text"):
        path.write_bytes(data)
        with pytest.raises(flowjury.FlowjuryError, match="not a flowjury baseline"):
            load_baseline(path)
