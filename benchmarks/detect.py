"""`detect` and `baseline`, against zat + pandas + a forest, and against Polars merely parsing."""

import secrets
import sys
from collections.abc import Iterator
from pathlib import Path

import polars as pl

import flowjury
from benchmarks.harness import FLOWJURY, Row, time_call, time_command, time_in_turns
from benchmarks.traffic import copied, written
from flowjury.simulation.network import simulate

USUAL = 5_000_000
PEER = "zat + pandas + forest"
ZAT = [sys.executable, str(Path(__file__).with_name("zat_forest.py"))]
FLOOR = """
import sys, polars as pl
names = next(line for line in open(sys.argv[1]) if line.startswith("#fields")).split()[1:]
unused = {"history", "label", "label_detail", "detailed-label", "missed_bytes", "tunnel_parents"}
texts = {"uid", "id.orig_h", "id.resp_h", "proto", "service", "conn_state"} | unused
kinds = {name: pl.String if name in texts else pl.Int64 for name in names}
kinds |= {"ts": pl.Float64, "duration": pl.Float64}
log = pl.scan_csv(
    sys.argv[1], separator="\\t", comment_prefix="#", has_header=False, schema=kinds,
    null_values="-", quote_char=None,
)
for batch in log.drop(unused, strict=False).collect_batches():
    pass
"""
_ZEEK_NAMES = {"src_ip": "id.orig_h", "src_port": "id.orig_p", "dst_ip": "id.resp_h"}
_ZEEK_NAMES |= {"dst_port": "id.resp_p", "state": "conn_state"}
for _ours, _theirs in (("bytes", "bytes"), ("packets", "pkts"), ("ip_bytes", "ip_bytes")):
    _ZEEK_NAMES |= {f"src_{_ours}": f"orig_{_theirs}", f"dst_{_ours}": f"resp_{_theirs}"}


def _against_zat(what: str, log: Path, *options: str | Path, repeats: int = 2) -> Row:
    ours, peer = time_in_turns([[*FLOWJURY, "detect", log, *options], [*ZAT, log]], repeats)
    feature = " ".join(["detect", *map(str, options[:1])])
    return Row(feature, "command", what, ours, {PEER: peer})


def run(scratch: Path) -> Iterator[Row]:
    seed = secrets.randbelow(1 << 31)
    small = written(scratch / "small.log", copied(10_000, seed))
    yield _against_zat("10,000 real flows", small, repeats=3)
    for what, jitter in (("5 million real flows", False), ("the same, counts jittered", True)):
        log = written(scratch / f"usual-{jitter}.log", copied(USUAL, seed, jitter))
        row = _against_zat(what, log, repeats=3)
        floor = time_command([sys.executable, "-c", FLOOR, log]).seconds
        share = f"Polars alone parses it in {floor:.2f} s, {floor / row.ours.seconds:.0%} of ours"
        yield Row(row.feature, row.interface, what, row.ours, row.peers, share)
    yield from _options(scratch, log, seed)
    yield from _frames(log)
    yield from _shapes(scratch, seed)
    yield from _crowds(scratch, seed)
    large = written(scratch / "large.log", copied(10 * USUAL, seed, jitter=True))
    cost = time_command([*FLOWJURY, "detect", large], 1)
    large.unlink()
    yield Row("detect", "command", "50 million real flows", cost, remark="too large for the peer")


def _options(scratch: Path, log: Path, seed: int) -> Iterator[Row]:
    what, model, baseline = "5 million flows, jittered", scratch / "flow.fjm", scratch / "baseline"
    lesson = pl.concat(copied(130_000, seed + 1, jitter=True)).drop_nulls("label")
    normal = pl.col("label") == "benign"
    labels = pl.when(normal).then("label").otherwise(pl.lit("malicious"))
    flowjury.train(lesson.sample(30_000, seed=seed).with_columns(labels), output=model)
    yield _against_zat(what, log, "--model", model)
    classify = [*FLOWJURY, "classify", log, "--model", model, "-o", scratch / "out.parquet"]
    yield Row("classify", "command", what, time_command(classify, 1))
    learn = [*FLOWJURY, "baseline", log, "-o", baseline]
    yield Row("baseline", "command", what, time_command(learn, 1))
    for option, value in (("--baseline", baseline), ("--report", scratch / "report.html")):
        cost = time_command([*FLOWJURY, "detect", log, option, value], 1)
        yield Row(f"detect {option}", "command", what, cost)


def _frames(log: Path) -> Iterator[Row]:
    from benchmarks import zat_forest

    loaded = zat_forest.read(log)
    peer = {"pandas + forest": time_call(lambda: zat_forest.flagged_hosts(loaded), 2)}
    flows = flowjury.read_flows(log)
    for library, frame in (("Polars", flows), ("pandas", flows.to_pandas())):
        cost = time_call(lambda frame=frame: flowjury.detect(frame), 2)
        yield Row("detect", f"Python, {library}", "5 million flows in memory", cost, peer)


def _shapes(scratch: Path, seed: int) -> Iterator[Row]:
    """Simulated inputs in which no row repeats."""
    wide = simulate(seed, hosts=50_000, hours=0.5, attacks=["beacon"]).flows
    yield _against_zat(f"50,000 hosts, {len(wide):,} flows", written(scratch / "wide.log", [wide]))
    del wide
    day = simulate(seed, hosts=1000, hours=24, attacks=["beacon"], routable=True).flows
    count = f"{len(day):,} flows"
    giant = day.with_columns(src_ip=pl.lit("10.0.0.1"))
    yield _against_zat(f"one giant host, {count}", written(scratch / "giant.log", [giant]))
    yield _against_zat(f"gzip, {count}", written(scratch / "day.log.gz", [day]))
    as_zeek = day.rename(_ZEEK_NAMES).with_columns(pl.col("ts").dt.epoch() / 1e6)
    as_zeek.write_ndjson(scratch / "day.json")
    yield _against_zat(f"JSON, {count}", scratch / "day.json", repeats=1)
    (scratch / "many").mkdir(exist_ok=True)
    for place, part in enumerate(day.head(600_000).iter_slices(200)):
        written(scratch / "many" / f"conn.{place}.log", [part])
    yield _against_zat("3,000 files of 200 flows", scratch / "many", repeats=1)
    six = simulate(seed, hosts=1000, hours=24, attacks=["beacon"], ipv6=1).flows
    yield _against_zat(f"IPv6, {len(six):,} flows", written(scratch / "six.log", [six]))


def _crowds(scratch: Path, seed: int) -> Iterator[Row]:
    attacks = {
        "a scan of 10 million addresses": (
            "horizontal-scan",
            {"targets": 10**7, "rate": 3000, "inside": False},
        ),
        "a flood from a million forged sources": (
            "inbound-flood",
            {"flows": 10**6, "spoofed": True},
        ),
    }
    for what, attack in attacks.items():
        traffic = simulate(seed, hosts=10, hours=4, attacks=[attack], routable=True)
        log, host = written(scratch / "crowd.log", [traffic.flows]), traffic.attacks[0].host
        del traffic
        found = [i for i in flowjury.detect(log, min_severity="medium") if i.host == host]
        cost = time_command([*FLOWJURY, "detect", log], 1)
        log.unlink()
        yield Row(
            "detect",
            "command",
            what,
            cost,
            remark=f"medium or high incidents on its host: {len(found)}",
        )
