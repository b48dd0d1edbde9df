import zipfile

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from flowjury.core.errors import InputError
from flowjury.core.tally import Tally
from flowjury.tables import combining, iot23

FIELDS = ["ts", "id.orig_h", "proto", "conn_state", *iot23.COUNTS]


def write_log(path, rows, label="Benign", last="tunnel_parents   label   detailed-label"):
    lines = [
        "#separator \\x09",
        *["#remark\tx"] * 5,
        "\t".join(["#fields", *FIELDS, last]),
        "#types",
    ]
    lines += [
        f"1\t10.0.0.1\tudp\tS0\t-\t{n}\t0\t0\t1\t60\t0\t0\t-   {label}   -" for n in range(rows)
    ]
    path.write_text("\n".join([*lines, "#close\t2019"]) + "\n")


def test_each_log_gives_one_stretch(tmp_path, monkeypatch):
    monkeypatch.setattr(combining, "ROWS_PER_LOG", 4)
    write_log(tmp_path / "1.conn.log.labeled", 4, "benign")
    write_log(tmp_path / "2.conn.log.labeled", 9000, "Malicious")
    (tmp_path / "capture.pcap").write_bytes(b"\0\0")
    tally = Tally()
    table = combining.read_as_combined(tmp_path, tally)
    assert table.features.width == 24
    assert table.features["orig_bytes"].to_list() == [3, 3, 4, 5, 6]
    assert table.labels.to_list() == ["benign"] + ["malicious"] * 4
    assert table.features.select("proto_udp", "proto_tcp", "conn_state_S0").row(0) == (1, 0, 1)
    assert not tally.skipped


def test_an_unlabelled_log_is_refused(tmp_path):
    write_log(tmp_path / "conn.log", 5, last="tunnel_parents")
    with pytest.raises(InputError, match="lacks label"):
        combining.read_as_combined(tmp_path, Tally())


def test_the_benign_logs_give_the_first_rows_of_the_public_table(data):
    logs = sorted(data.glob("captures/iot23-benign-*.log"))
    built = combining.read_as_combined(logs, Tally()).features
    with zipfile.ZipFile(data / "iot23/iot23_combined.zip") as archive:
        start = archive.open("iot23_combined.csv").readlines(400_000)[:1948]
    public = pl.read_csv(b"".join(start), null_values="-", infer_schema_length=None).drop("label")
    rounded = pl.all().cast(pl.Float64).round(7)
    assert_frame_equal(built.select(rounded), public.select(rounded), check_row_order=False)
