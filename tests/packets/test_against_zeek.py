"""Captures from Zeek's own tests, each against the conn.log that Zeek writes for it."""

import shutil
import subprocess
from collections import Counter

import polars as pl
import pytest

import flowjury
from flowjury.core.schema import PROTOCOLS
from tests.packets.craft import metered, pcap, talk

# Each with its number of flows, as in docs/captures.md.
CAPTURES = {
    "cisco-fabric-path": 64,
    "dhcp-dhcp": 4,
    "ftp-ipv4": 5,
    "ftp-ipv6": 6,
    "http-concurrent-range-requests": 3,
    "http-get": 1,
    "irc-dcc-send": 3,
    "ldap-simpleauth": 1,
    "mixed-vlan-mpls": 3,
    "pcapng-multi-interface": 3,
    "ppp-quic-interop-retry": 3,
    "pppoe": 7,
    "q-in-q": 2,
    "rdp-rdpeudp-handshake-fail": 1,
    "ssh-ssh.client-side-half-duplex": 25,
    "tcp-http-with-padding": 1,
    "tcp-missing-syn": 1,
    "tls-imap-starttls": 1,
    "wikipedia": 34,
}
FIELDS = {
    "id.orig_h": "src_ip",
    "id.orig_p": "src_port",
    "id.resp_h": "dst_ip",
    "id.resp_p": "dst_port",
    "proto": "proto",
    "conn_state": "state",
    "orig_pkts": "src_packets",
    "resp_pkts": "dst_packets",
    "orig_ip_bytes": "src_ip_bytes",
    "resp_ip_bytes": "dst_ip_bytes",
    "orig_bytes": "src_bytes",
    "resp_bytes": "dst_bytes",
    "duration": "duration",
    "history": "history",
}


def zeek_rows(log):
    lines = log.read_text().splitlines()
    names = next(line for line in lines if line.startswith("#fields")).split("\t")[1:]
    protocols = {str(number): name for name, number in PROTOCOLS.items()}
    for line in lines:
        if not line.startswith("#"):
            row = dict(zip(names, line.split("\t"), strict=True))
            if row["proto"] == "unknown_transport":
                row["proto"] = protocols.get(row["ip_proto"], row["ip_proto"])
            yield tuple(row[name] for name in FIELDS)


def our_rows(capture):
    flows, _ = metered(capture.read_bytes())
    texts = flows.select(FIELDS.values()).with_columns(pl.col("duration").cast(pl.Decimal(18, 6)))
    return texts.cast(pl.String).fill_null("-").rows()


@pytest.mark.parametrize("name", CAPTURES)
def test_every_flow_is_zeeks(data, name):
    (capture,) = (data / "pcaps").glob(f"{name}.pcap*")
    expected = Counter(zeek_rows(data / "pcaps" / f"{name}.conn.log"))
    assert expected.total() == CAPTURES[name]
    assert Counter(our_rows(capture)) == expected


@pytest.mark.skipif(not shutil.which("editcap"), reason="Wireshark's editcap is not installed")
@pytest.mark.parametrize("options", ["-F pcapng", "-F nsecpcap", "-F modpcap", "-s 74"])
def test_captures_that_wireshark_rewrote(data, tmp_path, options):
    for name in ("wikipedia", "ftp-ipv6"):
        source, rewritten = data / "pcaps" / f"{name}.pcap", tmp_path / name
        subprocess.run(["editcap", *options.split(), source, rewritten], check=True)
        assert Counter(our_rows(rewritten)) == Counter(zeek_rows(source.with_suffix(".conn.log")))


def test_acting_out_real_histories_gives_their_states(data):
    """Logs of real networks reach corners of the state machine that the captures do not."""
    logged = flowjury.read_flows(sorted((data / "captures").glob("*.log"))).filter(
        pl.col("proto") == "tcp",
        # Without "^", a responder speaks first only in logs of a Zeek too old to mark its flips.
        pl.col("history").str.contains(r"^(\^[hadfr]|[SHADFR])[SHADFRTWshadfrtw]*$"),
    )
    kinds = logged.group_by("history", "state").len().sort("history", "state")
    flags = {"S": "S", "H": "SA", "A": "A", "D": "PA 5", "F": "FA", "R": "RA"}
    packets = []
    for port, history in enumerate(kinds["history"], 30000):
        steps = [f"{'<>'[c.isupper()]} {flags[c.upper()]}" for c in history if c.upper() in flags]
        packets += talk(",".join(steps), (port, 80 if history[0] == "^" else 9999))
    flows, _ = metered(pcap(packets), max_flows=1 << 16)
    ours = flows.group_by(port=pl.max_horizontal("src_port", "dst_port").cast(pl.UInt32)).agg(
        ours=pl.col("state").first()
    )
    both = kinds.with_row_index("port", 30000).join(ours, "port")
    agreeing = both.filter(pl.col("ours") == pl.col("state"))
    # Most of the rest are flows that old versions of Zeek called RSTOS0, and later ones OTH.
    assert len(agreeing) >= 694
    assert agreeing["len"].sum() > 0.999 * len(logged)
