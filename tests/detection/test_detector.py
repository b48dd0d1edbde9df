import csv
from functools import reduce
from operator import add

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import flowjury
from flowjury.activity.channels import channels_of
from flowjury.detection.detector import Detector, judge
from flowjury.detection.survey import Survey
from flowjury.flows.writers import FLOW_WRITERS, write_frames
from flowjury.simulation.network import simulate
from tests.traffic import HOST, IGNORED, START, batch, browsing, detect, every, flows, serious


@pytest.fixture(scope="module")
def traffic():
    attacks = ["beacon", "peer-rotation", "slow-scan", "brute-force", "outbreak", "spam"]
    attacks += [("horizontal-scan", {"targets": 3000, "rate": 20})]
    attacks += [("inbound-flood", {"flows": 5000, "spoofed": True})]
    return simulate(2, hosts=25, hours=6, ipv6=0.3, attacks=attacks).flows


@pytest.fixture(scope="module")
def expected(traffic):
    incidents = list(flowjury.detect(traffic))
    assert len(incidents) >= 8
    return incidents


@settings(max_examples=10)
@given(st.integers(0, 2**32 - 1), st.integers(0, 40))
def test_row_order_and_batch_size_change_nothing(traffic, expected, seed, cuts):
    random = np.random.default_rng(seed)
    rows, detector = batch(traffic), Detector()
    for piece in np.split(
        random.permutation(len(rows)), np.sort(random.integers(0, len(rows), cuts))
    ):
        detector.add(rows[piece])
    assert detector.judge().incidents == expected


@settings(max_examples=3)
@given(st.integers(0, 2**32 - 1), st.integers(2, 6))
def test_the_cut_into_files_changes_nothing(traffic, expected, tmp_path_factory, seed, files):
    folder = tmp_path_factory.mktemp("logs")
    owners = np.random.default_rng(seed).integers(files, size=len(traffic))
    for owner in range(files):
        name = ("conn.%d.log", "conn.%d.log.gz", "%d.parquet")[owner % 3] % owner
        write_frames([traffic.filter(owners == owner)], folder / name, FLOW_WRITERS)
    assert list(flowjury.detect(folder)) == expected


def test_shards_of_hosts_add_up_to_the_whole(traffic, expected):
    detector = Detector()
    detector.add(batch(traffic))
    shards = [channels_of(shard) for shard in detector.activity.shards(40)[:40]]
    survey = Survey.merged([Survey.of(shard) for shard in shards])
    whole = reduce(add, (judge(shard, survey, detector.settings) for shard in shards))
    assert whole.incidents == expected
    assert whole.coverage.flows == len(traffic)


def test_a_pandas_frame_gives_the_same(traffic, expected):
    found = flowjury.detect(traffic.to_pandas())
    assert list(found) == expected
    assert found.to_frame()["id"].to_list() == [incident.id for incident in expected]


def test_an_empty_detector_says_so():
    detector = Detector()
    judgement = detector.judge()
    assert (judgement.incidents, judgement.notes(detector.settings)) == (
        [],
        ["No flows were left to judge."],
    )


def test_an_id_survives_a_longer_log():
    short, long = (detect(flows(every(20, hours), port=4321, ending=IGNORED)) for hours in (1, 9))
    assert short[0].id == long[0].id


def test_since_is_included_and_until_is_not():
    retries = flows(every(60, 3), port=4321, ending=IGNORED)
    (incident,) = detect(retries, since="2026-03-02T10:00+01:00", until=START.replace(hour=10))
    assert incident.flows == 60


def test_a_ten_row_log_says_which_checks_lacked_data():
    notes = " ".join(detect(flows(range(10))).notes)
    assert "Too little data to check for: horizontal-scan" in notes and "beacon" in notes


def test_a_public_network_is_judged_and_told_its_home():
    own = "192.0.2.7"
    found = detect(browsing(own), flows(every(20, 4), own, port=4321, ending=IGNORED))
    assert (found[0].host, found[0].severity) == (own, "medium")
    assert any(note.endswith("--home 192.0.2.0/24") for note in found.notes)


def test_a_machine_outside_the_given_home_is_kept_low():
    retries = flows(every(20, 4), port=4321, ending=IGNORED)
    assert [i.severity for i in detect(retries, home="192.168.0.0/16")] == ["low"]


@pytest.mark.parametrize("unit", ["flow", "channel"])
def test_a_users_model_raises_an_incident_where_it_flags_more_than_chance(unit):
    def day(host, seed):
        odd = flows(
            np.arange(40) * 97.0 + seed, host, port=np.arange(40) + 443, dst_bytes=7, duration=9.0
        )
        normal = browsing(host, seed=seed).with_columns(label=pl.lit("benign"))
        return normal, odd.with_columns(label=pl.lit("malicious"))

    model = flowjury.train(pl.concat([*day("10.1.1.1", 1), *day("10.1.1.2", 2)]), unit=unit)
    (incident,) = serious(*day(HOST, 3), browsing("10.0.0.6"), model=model)
    assert (incident.kind, incident.host, incident.flows) == ("model", HOST, 40)


def test_every_infected_host_is_found_and_every_clean_capture_is_quiet(data):
    with (data / "captures" / "hosts.csv").open() as file:
        rows = list(csv.DictReader(file))
    verdicts = {}
    for row in rows:
        found = flowjury.detect(
            data / "captures" / row["capture"], home=row["home"], min_severity="medium"
        )
        verdicts[row["capture"]] = {incident.host for incident in found}
    assert verdicts == {
        r["capture"]: {r["host"]} if r["verdict"] == "infected" else set() for r in rows
    }


def test_a_model_of_the_iot23_table_judges_flows_and_another_tables_is_refused():
    table = pl.DataFrame(
        {
            "orig_pkts": [1, 6] * 50,
            "conn_state_S0": [1, 0] * 50,
            "label": ["malicious", "benign"] * 50,
        }
    )
    traffic = browsing("10.0.0.6"), flows(range(40), ending=IGNORED)
    (incident,) = serious(*traffic, model=flowjury.train(table, method="pca-knn", components=1))
    assert (incident.kind, incident.host, incident.flows) == ("model", HOST, 40)
    other = flowjury.train(
        table.rename({"orig_pkts": "serror_rate"}), method="pca-knn", components=1
    )
    with pytest.raises(flowjury.FlowjuryError, match="serror_rate"):
        detect(*traffic, model=other)
