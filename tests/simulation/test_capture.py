import gzip
import shutil
import subprocess

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from flowjury.core.errors import FlowjuryError
from flowjury.core.schema import FLOW
from flowjury.simulation.capture import write_capture
from flowjury.simulation.network import simulate
from tests.packets.craft import metered

METERED = [name for name in FLOW if name not in ("uid", "service", "label", "label_detail")]


@pytest.fixture(scope="module")
def flows():
    """Those that packets can reproduce: no long pause or shared ports, a packet a letter."""
    attacks = ["horizontal-scan", "icmp-scan", "brute-force"]
    flows = simulate(1, hosts=8, hours=1, ipv6=0.4, attacks=attacks).flows
    history = pl.col("history").fill_null("")
    return flows.filter(
        pl.col("duration").fill_null(0) < 9,
        pl.struct("src_ip", "src_port", "dst_ip", "dst_port").is_unique(),
        pl.col("src_packets") >= history.str.count_matches("[A-Z]"),
        pl.col("dst_packets") >= history.str.count_matches("[a-z]"),
        pl.col("src_packets") + pl.col("dst_packets") < 200,
    )


@pytest.mark.parametrize("snaplen", [74, 65535])
def test_metering_gives_the_flows_back(flows, tmp_path, snaplen):
    count = write_capture(flows, tmp_path / "a.pcap", snaplen=snaplen)
    found, tally = metered((tmp_path / "a.pcap").read_bytes(), piece=1 << 20, max_flows=1 << 16)
    assert flows["history"].n_unique() > 10
    assert_frame_equal(found.select(METERED), flows.select(METERED), check_row_order=False)
    assert count == (flows["src_packets"] + flows["dst_packets"]).sum()
    assert not tally.skipped


def test_a_seed_decides_every_byte(flows, tmp_path):
    for name, seed in (("a.pcap", 1), ("b.pcap.gz", 1), ("c.pcap.gz", 1), ("d.pcap", 2)):
        write_capture(flows.head(100), tmp_path / name, seed=seed)
    plain, zipped, again, other = (path.read_bytes() for path in sorted(tmp_path.iterdir()))
    assert zipped == again
    assert gzip.decompress(zipped) == plain != other


@pytest.mark.skipif(not shutil.which("tshark"), reason="Wireshark's tshark is not installed")
def test_wireshark_finds_every_checksum_right(flows, tmp_path):
    count = write_capture(flows.sample(300, seed=1), tmp_path / "a.pcap")
    checks = [f"-o{layer}.check_checksum:TRUE" for layer in ("ip", "tcp", "udp")]
    right = " or ".join(f"{p}.checksum.status == 1" for p in ("tcp", "udp", "icmp", "icmpv6"))
    shown = f"({right}) and (ipv6 or ip.checksum.status == 1)"
    command = ["tshark", "-n", "-r", tmp_path / "a.pcap", *checks, "-Y", shown]
    assert subprocess.run(command, capture_output=True, check=True).stdout.count(b"\n") == count


def test_flows_without_a_history_are_refused(flows, tmp_path):
    with pytest.raises(FlowjuryError, match="with a history"):
        write_capture(flows.with_columns(history=pl.lit(None, pl.String)), tmp_path / "a.pcap")
