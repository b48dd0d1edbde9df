import runpy
from ipaddress import ip_address
from pathlib import Path

import polars as pl
import pytest
from xopen import xopen

from flowjury.core.tally import Tally
from flowjury.flows.reading import read_batches
from flowjury.rules.file import load_rules

EXAMPLES = Path(__file__).parents[1] / "examples"


def read(name):
    tally = Tally()
    flows = pl.concat(read_batches(EXAMPLES / name, tally=tally))
    assert not tally.skipped
    return flows


def test_the_examples_are_what_the_script_writes(tmp_path):
    runpy.run_path(str(EXAMPLES / "rebuild.py"))["rebuild"](tmp_path)
    for name in ("conn.log.gz", "clean.log.gz", "capture.pcap.gz", "table.csv"):
        with xopen(tmp_path / name, "rb") as fresh, xopen(EXAMPLES / name, "rb") as kept:
            same = fresh.read() == kept.read()
        assert same, f"{name} is stale: run python examples/rebuild.py"
        assert (EXAMPLES / name).stat().st_size < 400_000


@pytest.mark.parametrize(("name", "kinds"), [("conn.log.gz", 5), ("clean.log.gz", 0)])
def test_the_logs_name_no_real_party(name, kinds):
    flows = read(name)
    addresses = map(ip_address, {*flows["src_ip"], *flows["dst_ip"]})
    assert not [address for address in addresses if address.is_global and not address.is_multicast]
    assert flows["label_detail"].drop_nulls().n_unique() == kinds


def test_the_label_rules_find_the_two_infections():
    flows = read("conn.log.gz")
    ruled = load_rules(EXAMPLES / "rules.toml").label(flows.drop("label", "label_detail"), Tally())
    infected = (flows["label"] == "malicious") & (flows["dst_port"] != 22)
    assert (ruled["label"] == "malicious").equals(infected, check_names=False)
