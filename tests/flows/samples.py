"""The same seeded flows, written as each tool would write them."""

import json
from dataclasses import dataclass

import numpy as np
import polars as pl

from flowjury.core.schema import FLOW, STATE, TIME

_BY_SIDE = [f"{side}_{name}" for name in ("flags", "packets", "bytes") for side in ("src", "dst")]
_KINDS = pl.DataFrame(
    [
        ("tcp", 443, "SF", 27, 27, 12, 10, 900, 5200),
        ("tcp", 23, "S0", 2, 0, 2, 0, 0, 0),
        ("tcp", 8080, "REJ", 2, 20, 1, 1, 0, 0),
        ("tcp", 22, "RSTO", 30, 26, 7, 5, 300, 410),
        ("udp", 53, "SF", 0, 0, 1, 1, 40, 96),
        ("udp", 5353, "S0", 0, 0, 3, 0, 150, 0),
    ],
    schema=["proto", "dst_port", "state", *_BY_SIDE],
    orient="row",
)
col, lit = pl.col, pl.lit
_TCP = col("proto") == "tcp"
_END = col("ts") + pl.duration(seconds=col("duration"))
_NUMBER = col("proto").replace_strict({"tcp": 6, "udp": 17})
_REPLY = {"src_ip": "dst_ip", "src_port": "dst_port", "src_flags": "dst_flags"}
_REPLY |= {"src_packets": "dst_packets", "src_ip_bytes": "dst_ip_bytes"}


def flows(count=100, seed=0, per_second=1):
    """The columns of FLOW, and each side's TCP flags."""
    random, row = np.random.default_rng(seed), np.arange(count)
    frame = _KINDS[random.integers(len(_KINDS), size=count)].with_columns(
        ts=pl.Series(1_713_484_800 + row // per_second) * 1_000_000,
        uid=pl.Series(random.integers(10**14, 10**15, count)).cast(pl.String),
        src_port=32768 + row % 28000,
        duration=random.integers(0, 30, count).astype(float),
        host=random.integers(2, 250, count),
        net=random.integers(0, 250, count),
        peer=random.integers(2, 250, count),
    )
    header = pl.when(_TCP).then(40).otherwise(28)
    options = pl.when(_TCP).then(12).otherwise(0)
    frame = frame.with_columns(
        col("ts").cast(TIME),
        col("state").cast(STATE),
        src_ip=pl.format("10.0.0.{}", "host"),
        dst_ip=pl.format("198.18.{}.{}", "net", "peer"),
        src_ip_bytes=col("src_bytes") + col("src_packets") * (header + options),
        dst_ip_bytes=col("dst_bytes") + col("dst_packets") * header,
        **dict.fromkeys(["service", "history", "label", "label_detail"], lit(None)),
    )
    return frame.select(*FLOW, "src_flags", "dst_flags").cast(dict(FLOW))


def _frames(side):
    return col(f"{side}_ip_bytes") + 14 * col(f"{side}_packets")


def _letters(side, order, gap=""):
    bits = dict(zip("FSRPAU", (1, 2, 4, 8, 16, 32), strict=True))
    spelled = {n: "".join(c if n & bits[c] else gap for c in order) for n in range(32)}
    return col(f"{side}_flags").replace_strict(spelled)


def _one_way(frame):
    """Each flow's reply, and then its request."""
    frame = frame.with_row_index()
    replies = frame.filter(col("dst_packets") > 0).with_columns(
        **{a: col(b) for a, b in _REPLY.items()}, dst_ip="src_ip", dst_port="src_port"
    )
    return pl.concat([replies, frame]).sort("index", maintain_order=True)


def _zeek_columns(frame):
    names = "uid id.orig_h id.orig_p id.resp_h id.resp_p proto service duration orig_bytes "
    names += "resp_bytes orig_pkts resp_pkts orig_ip_bytes resp_ip_bytes conn_state history"
    renamed = {name: col(ours) for name, ours in zip(names.split(), list(FLOW)[1:], strict=False)}
    return frame.select(
        ts=col("ts").dt.epoch("us") / 1e6, **renamed, local_orig=True, local_resp=False
    )


def zeek(frame):
    table = _zeek_columns(frame).with_columns(local_orig=lit("T"), local_resp=lit("F"))
    text = table.write_csv(separator="\t", null_value="-", float_precision=6)
    return "#separator \\x09\n#unset_field\t-\n#path\tconn\n#fields\t" + text


def zeek_json(frame):
    return _zeek_columns(frame).drop("service", "history").write_ndjson()


def suricata(frame):
    stamp, hexes = "%Y-%m-%dT%H:%M:%S%.6f+0000", {n: f"{n:02x}" for n in range(32)}
    return frame.select(
        timestamp=(_END + pl.duration(minutes=1)).dt.to_string(stamp),
        flow_id=col("uid").cast(pl.Int64),
        event_type=lit("flow"),
        src_ip="src_ip",
        src_port="src_port",
        dest_ip="dst_ip",
        dest_port="dst_port",
        proto=col("proto").str.to_uppercase(),
        flow=pl.struct(
            pkts_toserver="src_packets",
            pkts_toclient="dst_packets",
            bytes_toserver=_frames("src"),
            bytes_toclient=_frames("dst"),
            start=col("ts").dt.to_string(stamp),
            end=_END.dt.to_string(stamp),
        ),
        tcp=pl.struct(
            tcp_flags_ts=col("src_flags").replace_strict(hexes),
            tcp_flags_tc=col("dst_flags").replace_strict(hexes),
        ),
    ).write_ndjson()


def argus(frame):
    flags = _letters("src", "FSRPA") + "_" + _letters("dst", "FSRPA")
    return frame.select(
        StartTime=col("ts").dt.to_string("%Y/%m/%d %H:%M:%S%.6f"),
        Dur="duration",
        Proto="proto",
        SrcAddr="src_ip",
        Sport="src_port",
        Dir=lit("   ->"),
        DstAddr="dst_ip",
        Dport="dst_port",
        State=pl.when(_TCP).then(flags).otherwise(lit("CON")),
        TotPkts=col("src_packets") + col("dst_packets"),
        TotBytes=_frames("src") + _frames("dst"),
        SrcBytes=_frames("src"),
        SrcPkts="src_packets",
    ).write_csv(float_precision=6)


def nfdump(frame):
    zeros = [
        "opkt",
        "obyt",
        "in",
        "out",
        "sas",
        "das",
        "smk",
        "dmk",
        "dtos",
        "dir",
        "svln",
        "dvln",
        "exid",
    ]
    return (
        _one_way(frame)
        .select(
            ts=col("ts").dt.to_string("%Y-%m-%d %H:%M:%S"),
            te=_END.dt.to_string("%Y-%m-%d %H:%M:%S"),
            td="duration",
            sa="src_ip",
            da="dst_ip",
            sp="src_port",
            dp="dst_port",
            pr=col("proto").str.to_uppercase(),
            flg=".." + _letters("src", "UAPRSF", "."),
            ipkt="src_packets",
            ibyt="src_ip_bytes",
            **dict.fromkeys(zeros, 0),
        )
        .write_csv(float_precision=3)
    )


def aws_vpc(frame):
    named = {
        "version": lit(2),
        "account-id": lit("111122223333"),
        "interface-id": lit("eni-0a1b2c3d"),
        "srcaddr": "src_ip",
        "dstaddr": "dst_ip",
        "srcport": "src_port",
        "dstport": "dst_port",
        "protocol": _NUMBER,
        "packets": "src_packets",
        "bytes": "src_ip_bytes",
        "start": col("ts").dt.epoch("s"),
        "end": _END.dt.epoch("s"),
        "action": lit("ACCEPT"),
        "log-status": lit("OK"),
    }
    return _one_way(frame).select(**named).write_csv(separator=" ")


def _cic(frame, names):
    headers = [
        col(f"{side}_ip_bytes") - col(f"{side}_bytes") - 20 * col(f"{side}_packets")
        for side in ("src", "dst")
    ]
    values = [
        *("src_ip", "src_port", "dst_ip", "dst_port", _NUMBER),
        col("ts").dt.to_string("%d/%m/%Y %I:%M:%S %p"),
        (col("duration") * 1e6).cast(pl.Int64),
        *("src_packets", "dst_packets", col("src_bytes") * 1.0, col("dst_bytes") * 1.0, *headers),
        lit("Infinity"),
        lit("No Label"),
    ]
    return frame.select(**dict(zip(names.split(","), values, strict=True))).write_csv()


def cic_2017(frame):
    names = " Source IP, Source Port, Destination IP, Destination Port, Protocol, Timestamp,"
    names += " Flow Duration, Total Fwd Packets, Total Backward Packets,"
    names += "Total Length of Fwd Packets, Total Length of Bwd Packets, Fwd Header Length,"
    return _cic(frame, names + " Bwd Header Length,Flow Bytes/s, Label")


def cic_2018(frame):
    names = "Src IP,Src Port,Dst IP,Dst Port,Protocol,Timestamp,Flow Duration,Tot Fwd Pkts,"
    names += "Tot Bwd Pkts,TotLen Fwd Pkts,TotLen Bwd Pkts,Fwd Header Len,Bwd Header Len,"
    return _cic(frame, names + "Flow Byts/s,Label")


def netflow(frame):
    return frame.select(
        FLOW_START_MILLISECONDS=col("ts").dt.epoch("ms"),
        FLOW_END_MILLISECONDS=_END.dt.epoch("ms"),
        IPV4_SRC_ADDR="src_ip",
        L4_SRC_PORT="src_port",
        IPV4_DST_ADDR="dst_ip",
        L4_DST_PORT="dst_port",
        PROTOCOL=_NUMBER,
        IN_BYTES="src_ip_bytes",
        IN_PKTS="src_packets",
        OUT_BYTES="dst_ip_bytes",
        OUT_PKTS="dst_packets",
        CLIENT_TCP_FLAGS="src_flags",
        SERVER_TCP_FLAGS="dst_flags",
    ).write_csv()


def own_csv(frame):
    return frame.select(*FLOW).write_csv(datetime_format="%Y-%m-%dT%H:%M:%S%.6fZ")


def own_jsonl(frame):
    return frame.select(*FLOW).write_ndjson()


@dataclass(frozen=True)
class Sample:
    write: object
    title: str
    separator: str | None = ","  # None for JSON
    header: int = 1  # lines
    zoned: bool = True

    def lines(self, frame):
        """The header's lines, and the rows'."""
        lines = self.write(frame).splitlines(keepends=True)
        return lines[: self.header], lines[self.header :]

    def rearranged(self, frame):
        """With the columns backwards, and one that no reader knows."""
        head, rows = self.lines(frame)
        if not self.separator:
            records = (dict(reversed(json.loads(row).items())) for row in rows)
            return "".join(json.dumps({"site": "x", **record}) + "\n" for record in records)
        mark = "#fields\t" * head[-1].startswith("#")
        table = [row.rstrip("\n").split(self.separator) for row in [head[-1][len(mark) :], *rows]]
        text = "".join(self.separator.join(["site", *cells[::-1]]) + "\n" for cells in table)
        return "".join(head[:-1]) + mark + text


SAMPLES = {
    each.write.__name__: each
    for each in (
        Sample(zeek, "Zeek", "\t", 4),
        Sample(zeek_json, "Zeek JSON", None, 0),
        Sample(suricata, "Suricata EVE", None, 0),
        Sample(argus, "Argus", zoned=False),
        Sample(nfdump, "nfdump", zoned=False),
        Sample(aws_vpc, "AWS VPC", " "),
        Sample(cic_2017, "CICFlowMeter", zoned=False),
        Sample(cic_2018, "CICFlowMeter", zoned=False),
        Sample(netflow, "NetFlow"),
        Sample(own_csv, "flowjury"),
        Sample(own_jsonl, "flowjury", None, 0),
    )
}
