import gzip
import shutil

import polars as pl
import pytest

import flowjury
from flowjury.cluster import pieces, reading
from flowjury.core.errors import InputError
from flowjury.flows.writers import FLOW_WRITERS, write_frames
from flowjury.simulation.capture import write_capture

col = pl.col


@pytest.fixture
def groups(monkeypatch):
    """The pieces that the last run read apart."""
    kept, real = [], pieces.cut

    def cut(*arguments):
        kept[:] = real(*arguments)
        return kept

    monkeypatch.setattr(pieces, "cut", cut)
    return kept


def write_parts(flows, folder, names):
    for name, part in zip(names, flows.iter_slices(len(flows) // len(names) + 1), strict=True):
        (folder / name).parent.mkdir(exist_ok=True)
        write_frames([part], folder / name, FLOW_WRITERS)


def write_zeek_folder(flows, folder):
    write_parts(
        flows, folder, ["conn.9.log", "conn.10.log.gz", "b/c.parquet", "b/d.jsonl", "e.csv"]
    )
    shutil.copy(folder / "conn.9.log", folder / "copy.log")
    packed = (folder / "conn.10.log.gz").read_bytes()
    (folder / "conn.10.log.gz").write_bytes(packed[:-300])
    (folder / "notes.txt").write_text("Exported on Monday.\n")
    (folder / ".hidden").write_text("Not looked at.\n")
    (folder / "empty.log").touch()
    peer = flows.filter(label_detail="beacon")["dst_ip"][0]
    (folder / "dns.log").write_text(f"#fields\tuid\tquery\tanswers\nC1\tupdate.example\t{peer}\n")


def test_a_folder_of_many_things(same, flows, tmp_path, monkeypatch, groups):
    write_zeek_folder(flows, tmp_path)
    monkeypatch.chdir(tmp_path.parent)
    found = same(tmp_path.name)
    notes = " ".join(found.notes)
    for part in ("Read only once", "cut short", "notes.txt", "Named 1 addresses"):
        assert part in notes
    assert len(groups) >= 4
    assert found.tally.bytes_read == found.tally.bytes_total


def test_s3_gives_what_the_same_folder_does(same, flows, s3, tmp_path, groups):
    write_zeek_folder(flows, tmp_path)
    s3.put(f"{tmp_path}/", "logs/day/", recursive=True)
    s3.pipe("logs/day-after/conn.log", (tmp_path / "e.csv").read_bytes()[:5000])
    local, remote = flowjury.detect(tmp_path), same("s3://logs/day/")
    assert [each.to_dict() for each in remote] == [each.to_dict() for each in local]
    assert remote.notes == [note.replace(str(tmp_path), "s3://logs/day") for note in local.notes]
    assert any(piece.span for group in groups for piece in group)


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("s3://logs/nothing", "s3://logs/nothing: cannot read it: no such file or folder"),
        ("s3://no-bucket/conn.log", "s3://no-bucket/conn.log: cannot read it: no such file"),
        ("nope://me:secret@logs/a?key=secret", "nope://logs/a: cannot read it: Protocol not known"),
    ],
)
def test_a_bad_url_is_named_without_its_secrets(cli, s3, url, message):
    done = cli("detect", url)
    assert done.returncode == 2
    assert message in done.stderr
    assert "secret" not in done.stderr


def test_skipped_rows_keep_their_line_in_any_range(same, log, tmp_path, groups):
    lines = log.read_bytes().splitlines(keepends=True)
    late = len(lines) - 100
    lines[5000] = b"half a row\n"
    lines[late] = b"noon" + lines[late][lines[late].index(b"\t") :]
    (tmp_path / "conn.log").write_bytes(b"".join(lines))
    notes = " ".join(same(tmp_path / "conn.log").notes)
    assert "conn.log, line 5001)" in notes
    assert f"conn.log, line {late + 1})" in notes
    assert len(groups[0]) >= 4


def test_a_header_that_changes_inside_a_file(same, flows, tmp_path):
    text = flows.head(6000).write_csv() + flows.slice(6000)[:, ::-1].write_csv()
    (tmp_path / "both.csv").write_text(text)
    assert same(tmp_path / "both.csv").tally.rows == len(flows)


def test_line_breaks_in_quoted_cells(same, flows, tmp_path):
    flows.with_columns(note=pl.lit("seen\n" * 40)).write_csv(tmp_path / "notes.csv")
    assert same(tmp_path / "notes.csv").tally.rows == len(flows)


def test_a_title_above_the_header(same, flows, tmp_path):
    (tmp_path / "saved.csv").write_text("Flows of Monday\n" + flows.write_csv())
    assert "line above the header" in same(tmp_path / "saved.csv").notes[1]


@pytest.mark.parametrize(
    "url",
    [
        None,
        "s3://logs/open",
    ],
)
def test_a_log_of_open_connections_is_passed_over(same, log, flows, s3, tmp_path, url):
    shutil.copy(log, tmp_path / "open_conn.log")
    write_parts(flows.head(100), tmp_path, ["conn.log"])
    s3.put(f"{tmp_path}/", "logs/open/", recursive=True)
    assert same(url or tmp_path).tally.rows == 100


def test_a_date_that_settles_the_order_of_later_files(same, flows, tmp_path):
    for name, days in (("a.csv", 20), ("b.csv", 0)):  # 03/23, then 03/03 or thereabouts
        dates = (col("ts") + pl.duration(days=days + 1)).dt.strftime("%m/%d/%Y %H:%M:%S")
        flows.head(3000).with_columns(dates).write_csv(tmp_path / name)
    with pytest.raises(InputError, match="cannot tell the day from the month"):
        flowjury.detect(tmp_path / "b.csv")
    assert same(tmp_path).tally.rows == 6000


def test_flows_go_on_from_capture_to_capture(same, flows, tmp_path):
    short = flows.filter(col("src_packets") + col("dst_packets") < 20).head(2000)
    write_capture(short, tmp_path / "all.pcap", snaplen=96)
    data, cuts = (tmp_path / "all.pcap").read_bytes(), [24]
    while cuts[-1] < len(data):
        cuts.append(cuts[-1] + 16 + int.from_bytes(data[cuts[-1] + 8 : cuts[-1] + 12], "little"))
    cuts = [*cuts[: -1 : len(cuts) // 6 + 1], len(data)]
    (ring := tmp_path / "ring").mkdir()
    for at, name in enumerate("defabc"):
        (ring / f"{name}.pcap.gz").write_bytes(
            gzip.compress(data[:24] + data[cuts[at] : cuts[at + 1]])
        )
    whole = flowjury.detect(tmp_path / "all.pcap").tally.rows
    assert sum(len(flowjury.read_flows(path)) for path in ring.iterdir()) > whole
    write_parts(flows.tail(1000), ring, ["conn.log"])
    assert same(ring).tally.rows == whole + 1000


def test_the_two_directions_of_a_flow_meet_across_files(same, flows, tmp_path):
    answered = flows.filter(proto="udp", state="SF").head(300)
    for name, (ours, theirs) in {"a.csv": ("src", "dst"), "b.csv": ("dst", "src")}.items():
        answered.select(
            ts=col("ts").dt.strftime("%Y-%m-%d %H:%M:%S"),
            td="duration",
            sa=f"{ours}_ip",
            da=f"{theirs}_ip",
            sp=f"{ours}_port",
            dp=f"{theirs}_port",
            pr=pl.lit("UDP"),
            flg=pl.lit("........"),
            ipkt=f"{ours}_packets",
            ibyt=f"{ours}_ip_bytes",
        ).write_csv(tmp_path / name)
    notes = same(tmp_path).notes
    assert notes[0] == "Read 600 rows from 2 nfdump files; none skipped."
    assert "Rows that hold one direction or one period of a flow were joined." in notes


def test_a_frame_beside_a_file(same, flows, tmp_path):
    write_parts(flows.head(5000), tmp_path, ["conn.log"])
    assert same([tmp_path / "conn.log", flows.slice(5000)]).tally.rows == len(flows)


@pytest.mark.parametrize(
    "files",
    [
        {"a.txt": "Dear reader,\n", "b.txt": "x,y\n1,2\n"},
        {"empty.log": ""},
        {"header.csv": "ts,src_ip,dst_ip\n"},
        {"rows.csv": "ts,src_ip,dst_ip\n" + "soon,10.0.0.1,10.0.0.2\n" * 3},
    ],
)
@pytest.mark.parametrize("named", [True, False])
def test_errors_are_those_of_one_process(cli, scheduler, small_pieces, tmp_path, files, named):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    inputs = [tmp_path / name for name in files] if named else [tmp_path]
    alone, shared = cli("detect", *inputs), cli("detect", *inputs, "--scheduler", scheduler)
    assert (shared.returncode, shared.stderr) == (2, alone.stderr)


def test_a_file_that_workers_cannot_see(log, scheduler, tmp_path, monkeypatch):
    path, real = shutil.copy(log, tmp_path), reading.list_sources

    def list_and_unshare(*arguments):
        sources = real(*arguments)
        sources[0].path.unlink()
        return sources

    monkeypatch.setattr(reading, "list_sources", list_and_unshare)
    with pytest.raises(InputError, match="a worker cannot see it; share it as"):
        flowjury.detect(path, scheduler=scheduler)
