import json
from datetime import UTC, datetime

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from flowjury import read_flows
from flowjury.flows.reading import read_batches
from tests.flows.samples import flows, zeek, zeek_json

FIELDS = "ts uid id.orig_h id.orig_p id.resp_h id.resp_p proto service duration orig_bytes "
FIELDS += "resp_bytes conn_state local_orig"
ROW = "1713484795.943239 C1 10.0.0.5 4000 192.0.2.9 80 tcp (empty) - - - S0 T"
WHEN = datetime(2024, 4, 18, 23, 59, 55, 943239, UTC)
DNS = (
    "#path\tdns\n#fields\tts\tid.orig_h\tid.resp_h\tproto\tquery\n1.5\t10.0.0.5\t10.0.0.1\tudp\ta\n"
)


def log(fields="", cells="", row=ROW):
    return f"#fields {FIELDS}".replace(" ", "\t") + f"{fields}\n" + row.replace(" ", "\t") + cells


def test_unset_and_empty_are_null(save, tally):
    (flow,) = next(read_batches(save(log()), tally=tally)).to_dicts()
    given = {name: value for name, value in flow.items() if value is not None}
    assert given == {
        "ts": WHEN,
        "uid": "C1",
        "proto": "tcp",
        "state": "S0",
        "src_local": True,
        "src_ip": "10.0.0.5",
        "src_port": 4000,
        "src_hi": 0,
        "src_lo": 0xFFFF0A000005,
        "dst_ip": "192.0.2.9",
        "dst_port": 80,
        "dst_hi": 0,
        "dst_lo": 0xFFFFC0000209,
    }


def test_a_site_may_declare_its_own_unset_mark(read):
    flow = read("#unset_field\t?\n" + log().replace("\t-", "\t?"))
    assert flow["duration"].to_list() == [None]


@pytest.mark.parametrize(
    "ts",
    [
        1713484795.943239,
        1713484795943.239,
        "2024-04-18T23:59:55.943239Z",
        "2024-04-19T01:59:55.943239+02:00",
    ],
)
@pytest.mark.parametrize(
    "ends",
    [
        {"id.orig_h": "10.0.0.5", "id.resp_h": "192.0.2.9"},
        {"id_orig_h": "10.0.0.5", "id_resp_h": "192.0.2.9"},
        {"id": {"orig_h": "10.0.0.5", "resp_h": "192.0.2.9"}},
    ],
)
def test_json_times_and_names(ts, ends, read):
    flow = read(json.dumps({"ts": ts, **ends, "proto": "tcp", "conn_state": "S0"}))
    assert flow.select("ts", "src_ip", "dst_ip", "duration").rows() == [
        (WHEN, "10.0.0.5", "192.0.2.9", None)
    ]


def test_a_json_number_too_big_for_any_type_costs_only_its_row(read, tally):
    rows = zeek_json(flows(9)).splitlines(keepends=True)
    rows[4] = rows[4].replace("}", ',"x":' + "9" * 45 + "}")
    assert len(read(rows)) == 8
    assert [place[-6:] for place in tally.first_seen.values()] == ["line 5"]


def test_underscore_names(read):
    assert_frame_equal(read(log().replace("id.", "id_")), read(log()))


def test_a_log_from_1970(read):
    assert read(log().replace("1713484795.943239", "45401.5"))["ts"].dt.epoch("ms")[0] == 45401500


@pytest.mark.parametrize(("number", "name"), [("47", "gre"), ("99", "99"), ("-", "unknown")])
def test_unknown_transport(number, name, read):
    text = log("\tip_proto", f"\t{number}", ROW.replace("tcp", "unknown_transport"))
    assert read(text)["proto"].to_list() == [name]


@pytest.mark.parametrize(
    ("fields", "cells", "expected"),
    [
        (
            "\ttunnel_parents   label   detailed-label",
            "\t-   Malicious   C&C",
            ("malicious", "C&C"),
        ),
        ("\ttunnel_parents   label   detailed-label", "\t(empty)   benign   -", ("benign", None)),
        ("\tlabel\tdetailedlabel", "\tBackground\t(empty)", (None, None)),
        ("\tlabel\tdetailedlabel", "\tUnknown\t-", (None, None)),
        ("\tlabel\tdetailed-label", "\tMalicious   C&C\tTorii", ("malicious", "C&C-Torii")),
        ("\tlabel", "\tDe\u0301ni\xa0de service", ("Déni de service", None)),
    ],
)
def test_labels(fields, cells, expected, read):
    assert read(log(fields, cells)).select("label", "label_detail").rows() == [expected]


def test_one_spelling_for_an_ipv6_address(read):
    text = log().replace("10.0.0.5", "FE80:0000:0:0:0:0:0:01").replace("192.0.2.9", "ff02::2%eth0")
    assert read(text).select("src_ip", "dst_ip").rows() == [("fe80::1", "ff02::2")]


def test_all_of_a_folders_logs_in_one_stream(read, tally):
    truth = flows(30)
    dns_json = '{"ts":1.5,"id.orig_h":"10.0.0.5","id.resp_h":"10.0.0.1","proto":"udp"}\n'
    text = DNS + zeek(truth[:10]) + zeek_json(truth[10:20]) + dns_json + zeek(truth[20:]) + DNS
    assert read(text)["uid"].equals(truth["uid"])
    assert tally.skipped == {"record that is not a flow": 1, "row of a log that holds no flows": 1}


def test_a_folder_as_zeek_leaves_it(save, tally, tmp_path):
    truth = flows(20)
    save(zeek(truth[:10]), "2024-04-19/conn.00:00:00-01:00:00.log")
    save(zeek(truth[10:]), "spool/conn.log")
    save(zeek(truth[:3]), "spool/open_conn.log")
    save(DNS, "spool/dns.log"), save("", "spool/stderr.log")
    save(">== Total === 2024-04-19\n   - Connections 1.2k\n", "2024-04-19/conn-summary.log")
    (tmp_path / "current").symlink_to("spool")
    (tmp_path / "spool" / "loop").symlink_to(tmp_path)
    assert read_flows(tmp_path, tally=tally)["uid"].equals(truth["uid"])
    assert (tally.formats, tally.skipped) == ({"Zeek": 2}, {})


def test_real_logs_match_a_plain_split(data):
    for path in sorted((data / "captures").glob("*.log")):
        lines = path.read_text().splitlines()
        if lines[0].startswith("{"):
            rows = [json.loads(line) for line in lines]
        else:
            names = next(line for line in lines if line.startswith("#fields")).split()[1:]
            cells = (line.split() for line in lines if line[0] != "#")
            rows = [dict(zip(names, each, strict=False)) for each in cells]
        found = read_flows(path).select(
            pl.col("ts").dt.epoch("us"), "dst_ip", "state", "src_ip_bytes"
        )
        assert found.rows() == [
            (round(float(r["ts"]) * 1e6), r["id.resp_h"], r["conn_state"], int(r["orig_ip_bytes"]))
            for r in rows
        ], path.name


def test_kaggles_copy_is_the_original(data):
    copy = read_flows(data / "formats" / "iot23-kaggle.csv")
    assert_frame_equal(copy, read_flows(data / "captures" / "iot23-malware-20.log"))
