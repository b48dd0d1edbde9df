import gzip

import pytest

from flowjury import FlowjuryError, read_flows
from flowjury.core.tally import Tally
from flowjury.flows.names import read_names
from tests.flows.samples import flows, zeek


def test_a_cut_file_that_is_given_twice_counts_once(save):
    path = save(gzip.compress(zeek(flows(2000)).encode())[:-500])
    assert len(read_flows([path, path])) == len(read_flows(path))


def test_a_name_that_starts_with_a_tilde(save, tmp_path, monkeypatch):
    save(zeek(flows()), "~conn.log")
    monkeypatch.chdir(tmp_path)
    assert len(read_flows("~conn.log")) == 100
    assert read_names("~conn.log", Tally()).is_empty()


def test_one_pandas_column_is_no_frame():
    with pytest.raises(FlowjuryError, match="not Series"):
        read_flows(flows().to_pandas()["src_ip"])
