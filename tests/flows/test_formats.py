"""What is particular to each source other than Zeek."""

import json
import shutil
import subprocess

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from flowjury import FlowjuryError, read_flows
from flowjury.flows import joining
from flowjury.flows.parser import TextReader
from tests.flows.samples import SAMPLES, argus, aws_vpc, cic_2017, flows, nfdump, suricata

TRUTH = flows()
ENDS = ["src_ip", "src_port", "dst_ip", "dst_port", "proto"]
ARGUS = "StartTime,Dur,Proto,SrcAddr,Sport,Dir,DstAddr,Dport,State,TotPkts,TotBytes,SrcBytes"
NFDUMP = "ts,td,sa,da,sp,dp,pr,flg,ipkt,ibyt\n"


@pytest.mark.parametrize("name", ["suricata", "argus", "nfdump", "netflow"])
def test_flags_give_every_state_and_datagrams_their_payload(name, read):
    found = read(SAMPLES[name].write(TRUTH))
    assert found["state"].equals(TRUTH["state"])
    settled = (TRUTH["proto"] == "udp") | TRUTH["state"].is_in(["S0", "REJ"])
    assert found["src_bytes"].is_not_null().equals(settled)


@pytest.mark.parametrize(
    "wrap", ["Apr 19 00:00:00 sensor suricata[71]: {}\n", '{{"host":"a","event":{}}}\n']
)
def test_eve_in_an_envelope(wrap, read):
    text = suricata(TRUTH)
    assert_frame_equal(read(wrap.format(line) for line in text.splitlines()), read(text))


def test_eve_as_a_string_in_an_envelope_is_refused_by_name(read):
    with pytest.raises(FlowjuryError, match="envelope, under 'message'"):
        read(json.dumps({"message": line}) + "\n" for line in suricata(TRUTH).splitlines())


def test_eve_other_events_and_icmp(read, tally):
    ping = json.loads(suricata(TRUTH[:1]))
    del ping["src_port"], ping["dest_port"], ping["tcp"]
    ping |= {"proto": "IPv6-ICMP", "icmp_type": 128, "icmp_code": 0, "app_proto": "failed"}
    ping |= {"src_ip": "fe80:0000:0000:0000:0000:0000:0000:0001", "dest_ip": "fe80::2"}
    stats = {"event_type": "stats", "stats": {str(n): {"a": [1]} for n in range(99)}}
    found = read(json.dumps(each) + "\n" for each in (stats, ping | {"event_type": "alert"}, ping))
    assert found.select(*ENDS, "state", "service").rows() == [
        ("fe80::1", 128, "fe80::2", 129, "icmp", "OTH", None)
    ]
    assert tally.skipped == {"EVE event of a type other than flow": 2}


def test_argus_as_in_ctu13(read, tally):
    rows = [
        "tcp,10.0.0.5,1027,   ->,192.0.2.9,6667,SPA_SPA,9,900,500,flow=From-Botnet-V1-TCP",
        "icmp,10.0.0.5,0x0303,   ->,192.0.2.9,0x3500,URP,1,70,70,flow=Background",
        "udp,10.0.0.6,2000,  <->,192.0.2.9,53,CON,2,200,80,flow=From-Normal-V1",
        "arp,10.0.0.5,,  who,10.0.0.1,,CON,2,120,60,flow=Background",
    ]
    found = read([ARGUS + ",Label\n", *(f"2011/08/10 09:46:53.047277,1,{row}\n" for row in rows)])
    assert found.select("src_port", "dst_port", "state", "src_packets", "label").rows() == [
        (1027, 6667, "S1", None, "malicious"),
        (3, 3, "OTH", 1, None),
        (2000, 53, "SF", 1, "benign"),
    ]
    assert tally.skipped == {"Argus record of no IP flow": 1}


def test_argus_port_names_and_tabs(read, tally, monkeypatch):
    def lookup(name):
        if name != "https":
            raise OSError
        return 443

    monkeypatch.setattr("socket.getservbyname", lookup)
    text = argus(TRUTH).replace(",443,", ",https,").replace(",8080,", ",http-a*,")
    expected = TRUTH["dst_port"].replace(8080, None)
    assert read(text.replace(",", "\t"))["dst_port"].equals(expected)
    assert "run ra with -n" in tally.notes[0]


def test_argus_reports_of_a_long_connection_are_one_flow(read):
    row = "{},4.5,tcp,10.0.0.5,50000,->,192.0.2.9,22,{},4,400,200,2\n"
    states = ["SPA_SPA", *["PA_PA"] * 20, "FA_FA", "S_RA"]
    found = read(
        [ARGUS + ",SrcPkts\n", *(row.format(1e9 + 5 * n, s) for n, s in enumerate(states))]
    )
    assert found.select("duration", "src_packets", "state").rows() == [
        (109.5, 44, "SF"),
        (4.5, 2, "REJ"),
    ]


def test_argus_times_without_a_date(read):
    with pytest.raises(FlowjuryError, match=r"line 2: the times have no date.*-u"):
        read(ARGUS + "\n16:52:41.968492,0,tcp,10.0.0.5,1,->,192.0.2.9,2,REQ,1,60,60\n")


def test_nfdump_summaries_and_the_short_form(read, tally):
    summary = "Summary\nflows,bytes,packets,avg_bps,avg_pps,avg_bpp\n9,99,9,1,1,11\n"
    short = "firstSeen,duration,proto,srcAddr,srcPort,dstAddr,dstPort,packets,bytes,flows\n"
    short += "2024-04-19 00:10:00.250,0.100,17,192.0.2.9,7000,10.0.0.5,2000,2,99,1\n"
    short += "2024-04-19 00:10:00.200,0.100,17,10.0.0.5,2000,192.0.2.9,7000,1,60,1\n"
    found = read(nfdump(TRUTH) + summary + short)
    assert found[-1].select(*ENDS, "duration", "dst_packets").rows() == [
        ("10.0.0.5", 2000, "192.0.2.9", 7000, "udp", 0.15, 2)
    ]
    assert (len(found), tally.skipped) == (101, {})


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (["B,A,0,0,ICMP,........", "A,B,0,2048,ICMP,........"], [("A", 8, 0, "OTH")]),
        (["A,B,0,3.10,ICMP,........"], [("A", 3, 10, "OTH")]),
        (["B,A,53,40000,UDP,........"], [("A", 40000, 53, "SHR")]),
        (["A,B,53,40000,TCP,......S."], [("A", 53, 40000, "S0")]),
        (["B,A,40000,53,TCP,...A.R..", "A,B,53,40000,TCP,......S."], [("A", 53, 40000, "REJ")]),
        (
            ["B,A,8443,40000,TCP,...AP...", "A,B,40000,8443,TCP,...A...."],
            [("A", 40000, 8443, "OTH")],
        ),
        (["A,B,5,6,TCP,......S.", "B,A,6,5,TCP,...A.R.."] * 2, [("A", 5, 6, "REJ")] * 2),
    ],
)
def test_the_true_originator(rows, expected, read):
    text = "".join(f"2024-04-19 00:00:00,0,{row},1,48\n" for row in rows)
    text = text.replace(",A,", ",10.0.0.5,").replace(",B,", ",192.0.2.9,")
    found = read(NFDUMP + text).with_columns(pl.col("src_ip").replace("10.0.0.5", "A"))
    assert found.select("src_ip", "src_port", "dst_port", "state").rows() == expected


def test_directions_are_paired_across_chunks_while_old_flows_are_handed_on(tally):
    truth = flows(600).with_columns(ts=pl.col("ts") + pl.duration(minutes=pl.int_range(600)))
    data, reader = nfdump(truth).encode(), TextReader("log", tally)
    early = [each for at in range(0, len(data), 4001) for each in reader.feed(data[at : at + 4001])]
    assert sum(map(len, early)) > 450
    columns = [*ENDS, "state", "dst_ip_bytes"]
    assert_frame_equal(pl.concat(early + reader.finish()).select(columns), truth.select(columns))


def test_waiting_flows_are_capped_and_no_packet_is_lost(tally, monkeypatch):
    monkeypatch.setattr(joining, "MAX_WAITING", 20)
    reader, batches = TextReader("log", tally), []
    data = nfdump(TRUTH).encode()
    for at in range(0, len(data), 1000):
        batches += reader.feed(data[at : at + 1000])
        assert reader.parser.joiner.waiting < 40
    packets = (pl.col("src_packets") + pl.col("dst_packets")).sum()
    assert pl.concat(batches + reader.finish()).select(packets).equals(TRUTH.select(packets))


def test_vpc_gaps_flags_and_gateways(read, tally):
    head = "srcaddr dstaddr pkt-dstaddr srcport dstport protocol packets bytes start end tcp-flags"
    rows = [
        "192.0.2.9 10.0.0.5 10.0.0.5 50000 2000 6 5 900 1700000000 1700000060 19 OK",
        "10.0.0.5 10.0.0.200 192.0.2.9 2000 50000 6 6 700 1700000003 1700000060 3 OK",
        "- - - - - - - - 1700000000 1700000060 - NODATA",
    ]
    found = read("\n".join([head + " log-status", *rows]))
    assert found.select(*ENDS, "state").rows() == [
        ("10.0.0.5", 2000, "192.0.2.9", 50000, "tcp", "SF")
    ]
    assert tally.skipped == {"interval without traffic (NODATA)": 1}


def test_vpc_as_parquet(read, save, tmp_path):
    table = pl.read_csv(aws_vpc(TRUTH).encode(), separator=" ")
    table.rename(lambda name: name.replace("-", "_")).write_parquet(tmp_path / "vpc")
    assert_frame_equal(read_flows(tmp_path / "vpc"), read(aws_vpc(TRUTH)))


def test_cic_2017_quirks(read, tally):
    row = b"192.0.2.9,443,10.0.0.5,50000,6,3/7/2017 3:30,-1,2,0,12,0,-83885117,0,NaN,Web \x96 XSS"
    found = read(cic_2017(TRUTH[:0]).encode() + row)
    assert found.select(pl.col("ts").dt.month(), "dst_port", "duration", "dst_ip_bytes").rows() == [
        (7, 443, None, None)
    ]
    assert found["label"].to_list() == ["Web \u2013 XSS"]
    assert ["day/month/year" in tally.notes[0], "without PM" in tally.notes[1]] == [True, True]


def test_cic_udp_has_eight_bytes_of_header_and_icmp_no_ports(read):
    rows = [
        "10.0.0.5,50000,192.0.2.9,53,17,13/7/2017 9:30,9,2,1,80,90,64,32,0,BENIGN\n",
        "10.0.0.5,0,192.0.2.9,0,1,13/7/2017 9:30,9,1,1,0,0,0,0,0,BENIGN\n",
    ]
    found = read([cic_2017(TRUTH[:0]), *rows])
    assert found.select("proto", "src_port", "src_ip_bytes", "dst_ip_bytes").rows() == [
        ("udp", 50000, 136, 118),
        ("icmp", None, None, None),
    ]


@pytest.mark.parametrize(
    ("name", "rows", "skipped"),
    [
        ("argus-malicious.binetflow", 392, 2),
        ("argus-mixed.binetflow", 89, 0),
        ("argus-portscan.binetflow", 66, 0),
        ("cic-2017.csv", 299, 0),
        ("cicflowmeter-4.csv", 242, 0),
        ("nfdump.csv", 2000, 0),
        ("suricata-eve.json", 3512, 1488),
    ],
)
def test_public_samples(name, rows, skipped, data, tally):
    found = read_flows(data / "formats" / name, tally=tally)
    assert (tally.rows, tally.skipped.total()) == (rows, skipped)
    if name == "nfdump.csv":  # its own summary gives these
        totals = [
            pl.sum_horizontal(f"^.*_{what}$").sum().alias(what) for what in ("packets", "ip_bytes")
        ]
        assert found.select(totals).row(0) == (2004, 100668)


@pytest.mark.parametrize(
    ("tool", "script"),
    [
        ("nfpcapd", 'mkdir nf && nfpcapd -r "$0" -w nf >&2 && nfdump -R nf -o csv'),
        (
            "argus",
            'argus -F /dev/null -r "$0" -w a >&2 && ra -r a -n -u -c, -Z b -s stime dur proto '
            "saddr sport dir daddr dport state spkts dpkts sbytes dbytes",
        ),
    ],
)
@pytest.mark.parametrize("name", ["wikipedia", "http-concurrent-range-requests", "tcp-missing-syn"])
def test_other_meters_give_zeeks_flows(tool, script, name, data, read, tmp_path):
    if not shutil.which(tool):
        pytest.skip(f"{tool} is not installed")
    command = ["sh", "-c", script, data / "pcaps" / f"{name}.pcap"]
    found = read(subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout)
    zeek = (data / "pcaps" / f"{name}.conn.log").read_text().replace("XXXXXXXXXX.XXXXXX", "1")
    columns = [*ENDS, "state", "src_packets", "dst_packets", "src_ip_bytes", "dst_ip_bytes"]
    assert_frame_equal(found.select(columns), read(zeek).select(columns), check_row_order=False)


def test_netflow_times_from_the_exporters_start_are_refused(read):
    head = "IPV4_SRC_ADDR,IPV4_DST_ADDR,PROTOCOL,FIRST_SWITCHED,LAST_SWITCHED\n"
    row = "10.0.0.5,192.0.2.9,6,{0},{0}\n"
    assert read(head + row.format(1_713_484_800))["ts"].dt.date().cast(str).item() == "2024-04-19"
    for uptime in 86_400_000, 4_000_000_000:
        with pytest.raises(FlowjuryError, match=r"exporter's uptime.*line 2"):
            read(head + row.format(uptime))
