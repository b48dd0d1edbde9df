import os

import polars as pl
import pytest

import flowjury
from flowjury.activity.table import Activity
from flowjury.cluster import connection, detect, shuffle
from flowjury.core.tally import Tally


@pytest.fixture
def shards(monkeypatch):
    """Make tables outgrow a worker early, and keep each run's shards for a look."""
    monkeypatch.setattr(shuffle, "MIN_SHARD_BYTES", 1)
    monkeypatch.setattr(shuffle, "MAX_SHARD_BYTES", 250_000)
    monkeypatch.setattr(shuffle, "MAX_WAYS", 2)
    kept = []

    def by_host(cluster, tables):
        futures = shuffle.by_host(cluster, tables)
        kept[:] = [Activity.from_bytes(cluster.result(each)).settled()[0] for each in futures]
        return futures

    monkeypatch.setattr(detect, "by_host", by_host)
    return kept


def test_shards_made_in_several_rounds_give_the_same_incidents(same, log, shards):
    found = same(log)
    assert {"beacon", "horizontal-scan", "brute-force"} <= {each.kind for each in found}
    hosts = [set(cells["host_lo"].tolist()) for cells in shards]
    assert sum(map(bool, hosts)) >= 5  # more than two rounds of halving by one number could give
    assert sum(map(len, hosts)) == len(set().union(*hosts))


def test_settings_reach_the_workers(same, log, flows, shards, tmp_path):
    found = flowjury.detect(log)
    beacon, scan = (next(i for i in found if i.kind == k) for k in ("beacon", "horizontal-scan"))
    rules = tmp_path / "rules.toml"
    rules.write_text(
        f'[[bad]]\naddress = "{beacon.peers[0].ip}"\nreason = "Listed"\n'
        f'[[allow]]\nhost = "{scan.host}"\nreason = "Our scanner"\n'
    )
    baseline = flowjury.baseline(simulated_before(flows))
    found = same(log, rules=rules, baseline=baseline, home="10.0.0.0/8", since=flows["ts"][500])
    assert scan.host not in {each.host for each in found}
    assert "Listed" in str([each.to_dict() for each in found])


def simulated_before(flows):
    return flows.filter(label="benign").with_columns(pl.col("ts") - pl.duration(days=1))


def test_a_period_without_flows_is_refused(log, scheduler, small_pieces):
    with pytest.raises(flowjury.FlowjuryError, match="starts in the period asked for"):
        flowjury.detect(log, until="2001-01-01", scheduler=scheduler)


@pytest.mark.parametrize("moment", ["reading", "merging"])
def test_a_killed_worker_changes_nothing(log, small_pieces, monkeypatch, moment):
    clusters, lost = [], []
    real = connection.Cluster

    def kill_a_holder():
        client, processes = clusters[0]
        if not lost:
            holder, keys = max(client.has_what().items(), key=lambda item: len(item[1]))
            pid = client.run(os.getpid, workers=[holder])[holder]
            next(process for process in processes if process.pid == pid).kill()
            lost.extend(key for key in keys if key.startswith(("read", "getitem")))

    class Killing(Tally):
        def merge(self, other):
            super().merge(other)
            if moment == "reading":
                kill_a_holder()

    def by_host(cluster, tables):
        futures = shuffle.by_host(cluster, tables)
        kill_a_holder()
        return futures

    monkeypatch.setattr(
        connection, "Cluster", lambda *parts: clusters.append(parts) or real(*parts)
    )
    monkeypatch.setattr(detect, "by_host", by_host)
    monkeypatch.setattr(shuffle, "MIN_SHARD_BYTES", 1)
    shared, alone = flowjury.detect(log, workers=2, tally=Killing()), flowjury.detect(log)
    assert lost
    assert [each.to_dict() for each in shared] == [each.to_dict() for each in alone]
    assert shared.notes == alone.notes
