"""The detection rates in docs/accuracy.md that `evaluate --hosts` does not give.

python -m benchmarks.accuracy [FIRST_SEED]
"""

import sys
from collections import Counter
from collections.abc import Iterable

import numpy as np
import polars as pl

import flowjury
from benchmarks.harness import DATA
from flowjury.core.tally import Tally
from flowjury.detection.incident import Incident
from flowjury.evaluation.hosts_truth import Capture, read_captures
from flowjury.simulation.attacks import ATTACKS
from flowjury.simulation.network import simulate

NETWORKS, CLEAN_DAYS = 100, 20
CHANNELS_PER_CAPTURE = 2


def names(incidents: Iterable[Incident], host: str, peers: set[str]) -> bool:
    return any(peer.ip in peers for i in incidents if i.host == host for peer in i.peers)


def simulated_attacks(first_seed: int) -> None:
    tried, found = Counter(), Counter()
    for seed in range(first_seed, first_seed + NETWORKS):
        period = float(np.exp(np.random.default_rng(seed).uniform(np.log(5), np.log(3600))))
        blurred = ("beacon", {"jitter": 0.5, "period": period})
        traffic = simulate(seed, hosts=100, hours=24, attacks=[*ATTACKS, blurred])
        incidents = flowjury.detect(traffic.flows, min_severity="medium")
        for attack in traffic.attacks:
            kind = "beacon, 50% jitter" if attack is traffic.attacks[-1] else attack.kind
            tried[kind] += 1
            found[kind] += names(incidents, attack.host, set(attack.peers))
    for kind, count in tried.items():
        print(f"| `{kind}` | {found[kind]:,} of {count:,} |")


def clean_days(first_seed: int) -> None:
    for seed in range(first_seed, first_seed + CLEAN_DAYS):
        incidents = flowjury.detect(
            simulate(seed, hosts=500, hours=24).flows, min_severity="medium"
        )
        print("clean day", seed, dict(Counter((i.severity, i.kind) for i in incidents)))


def malware_channels(captures: list[Capture]) -> list[pl.DataFrame]:
    """The busiest channels from each infected host to malicious peers outside."""
    channels = []
    for capture in captures:
        outside = pl.Series(~capture.home.holds(capture.flows, "dst"))
        own = capture.flows.filter(outside, capture.attack).with_columns(dst_local=False)
        parts = own.sort("ts").partition_by("dst_ip", "dst_port", "proto")
        channels += sorted(parts, key=len, reverse=True)[:CHANNELS_PER_CAPTURE]
    return channels


def baselines() -> None:
    captures = read_captures(DATA / "captures" / "hosts.csv", Tally())
    channels = malware_channels(captures)
    for capture in (capture for capture in captures if not capture.infected):
        home, flows = [str(network) for network in capture.home.networks], capture.flows
        own = flows.filter(src_ip=capture.host)["ts"]
        middle, end = own.min() + (own.max() - own.min()) / 2, own.max()
        later = flows.filter(pl.col("ts") >= middle)
        baseline = flowjury.baseline(flows.filter(pl.col("ts") < middle), home=home)
        cells = []
        for given in (None, baseline):
            options = {"home": home, "baseline": given, "min_severity": "medium"}
            found = 0
            for channel in channels:
                moved = channel.with_columns(
                    pl.col("ts") - pl.col("ts").min() + middle, src_ip=pl.lit(capture.host)
                )
                mixed = pl.concat([later, moved.filter(pl.col("ts") <= end)])
                incidents = flowjury.detect(mixed, **options)
                found += names(incidents, capture.host, {channel["dst_ip"][0]})
            cells += [f"{found} of {len(channels)}", str(len(flowjury.detect(later, **options)))]
        print(f"| {capture.name.removesuffix('.log')} | {' | '.join(cells)} |")


if __name__ == "__main__":
    first_seed = int(sys.argv[1]) if len(sys.argv) > 1 else 7000
    baselines()
    clean_days(first_seed)
    simulated_attacks(first_seed)
