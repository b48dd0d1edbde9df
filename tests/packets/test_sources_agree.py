"""One network, seen through a capture, a Zeek log, Argus and nfdump, has the same incidents."""

import os
import shutil
import subprocess

import pytest

import flowjury
from flowjury.flows.writers import FLOW_WRITERS, write_frames
from flowjury.simulation.capture import write_capture
from flowjury.simulation.network import simulate
from tests.packets import craft

ATTACKS = [
    ("horizontal-scan", {"targets": 600}),
    "vertical-scan",
    ("beacon", {"period": 60}),
    "persistent-retry",
    ("inbound-brute-force", {"attempts": 200}),
]


@pytest.fixture(scope="module")
def traffic():
    return simulate(3, hosts=12, hours=2, attacks=ATTACKS, ipv6=0.2)


@pytest.fixture(scope="module")
def capture(traffic, tmp_path_factory):
    path = tmp_path_factory.mktemp("sources") / "traffic.pcap"
    write_capture(traffic.flows, path, snaplen=128)
    return path


def hosts(source):
    return {incident.host for incident in flowjury.detect(source)}


@pytest.fixture(scope="module")
def hosts_in_zeek_log(traffic, capture):
    write_frames([traffic.flows], capture.with_name("conn.log"), FLOW_WRITERS)
    found = hosts(capture.with_name("conn.log"))
    assert {attack.host for attack in traffic.attacks} <= found
    assert len(set(traffic.hosts["ip"]) - found) > 3
    return found


def output_of(command):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    env = os.environ | {"TZ": "UTC"}
    return subprocess.run(command, capture_output=True, check=True, env=env).stdout


def as_capture(capture, folder):
    return capture


def as_argus(capture, folder):
    output_of(["argus", "-X", "-r", capture, "-w", folder / "flows.argus"])
    (folder / "rarc").write_text('RA_TIME_FORMAT="%Y/%m/%d %T.%f"\n')
    fields = "stime,dur,proto,saddr,sport,dir,daddr,dport,state,spkts,dpkts,sbytes,dbytes"
    options = ["-F", folder / "rarc", "-n", "-L0", "-c", ",", "-Z", "b", "-s", fields]
    (folder / "flows.csv").write_bytes(output_of(["ra", *options, "-r", folder / "flows.argus"]))
    return folder / "flows.csv"


def as_nfdump(capture, folder):
    output_of(["nfpcapd", "-r", capture, "-w", folder])
    (folder / "flows.csv").write_bytes(output_of(["nfdump", "-R", folder, "-o", "csv"]))
    return folder / "flows.csv"


def as_mirrored(capture, folder):
    """Through VXLAN, as a cloud's traffic mirror sends it, from a few source ports."""
    data, at, frames = capture.read_bytes(), 24, []
    while at < len(data):
        seconds, micros, size = (
            int.from_bytes(data[at + n : at + n + 4], "little") for n in (0, 4, 8)
        )
        frame, at = data[at + 16 : at + 16 + size], at + 16 + size
        tunnelled = craft.udp(
            b"\x08" + bytes(7) + frame, 50000 + sum(frame[:12]), 4789, *craft.ROUTERS
        )
        frames.append((seconds - craft.START + micros / 1e6, tunnelled))
    (folder / "mirror.pcap").write_bytes(craft.pcap(frames))
    return folder / "mirror.pcap"


@pytest.mark.parametrize("render", [as_capture, as_mirrored, as_argus, as_nfdump])
def test_incidents_are_on_the_same_hosts(render, capture, hosts_in_zeek_log, tmp_path):
    assert hosts(render(capture, tmp_path)) == hosts_in_zeek_log
