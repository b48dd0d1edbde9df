import csv
import io
import json
import subprocess
import sys

import pytest

from flowjury.detection.incident import Incident
from flowjury.outputs.incidents import EventWriter, write_incidents
from tests.incident_examples import COMMUNITY_ID, crowd, hostile, incident

FORMATS = ["table", "jsonl", "csv", "eve", "ecs"]


def written(incidents, format, **options):
    stream = io.StringIO()
    write_incidents(incidents, format, stream, **options)
    return stream.getvalue()


def test_jsonl_holds_the_whole_incident():
    incidents = [incident(severity="low"), hostile()]
    lines = written(incidents, "jsonl").splitlines()
    assert [Incident.from_dict(json.loads(line)) for line in lines] == incidents


@pytest.mark.parametrize("format", FORMATS[1:])
def test_machine_formats_write_all_severities_unless_told(format):
    incidents = [incident(name, severity=name) for name in ("high", "medium", "low")]
    header = format == "csv"
    assert written(incidents, format).count("\n") == 3 + header
    assert written(incidents, format, min_severity="medium").count("\n") == 2 + header
    assert written([], format).count("\n") == header


def test_csv_has_a_row_of_plain_cells():
    (row,) = csv.DictReader(io.StringIO(written([incident()], "csv")))
    assert row["reasons"] == "calls on schedule: 98.3% (usual: under 50%)"
    assert row["peers"] == "203.0.113.9 (updates.example) on 443/tcp"
    assert (row["flows"], row["uids"], row["community_ids"]) == ("1200", "C1", COMMUNITY_ID)


def test_no_csv_cell_runs_as_a_formula():
    (row,) = csv.DictReader(io.StringIO(written([hostile()], "csv")))
    assert row["summary"].startswith("'=1+1")
    assert not any(cell.startswith(tuple("=+-@")) for cell in row.values())


@pytest.mark.parametrize("format", FORMATS)
def test_hostile_text_cannot_steer_a_terminal_or_start_a_line(format):
    stream = io.StringIO()
    write_incidents([hostile()], format, stream, explain=True)
    for event in ("opened", "withdrawn"):
        EventWriter(format, stream, explain=True).write(event, hostile())
    lines = stream.getvalue().split("\n")
    assert "forged" in stream.getvalue()
    assert all(line.isprintable() and not line.startswith("forged") for line in lines)


@pytest.mark.parametrize(
    ("format", "read"),
    [
        ("table", lambda lines: [line.split()[1] for line in lines if line.startswith("10.")]),
        ("csv", lambda lines: [row["event"] for row in csv.DictReader(lines)]),
        ("jsonl", lambda lines: [json.loads(line)["event"] for line in lines]),
        ("eve", lambda lines: [json.loads(line)["flowjury"]["event"] for line in lines]),
        ("ecs", lambda lines: [json.loads(line)["event"]["action"] for line in lines]),
    ],
)
def test_each_event_is_named_and_flushed(format, read, tmp_path):
    events = ["opened", "changed", "withdrawn"]
    with (tmp_path / "out").open("w") as stream:
        writer = EventWriter(format, stream)
        for event in events:
            writer.write(event, next(crowd(1, 1)))
        assert read((tmp_path / "out").read_text().splitlines()) == events


def test_the_writers_import_no_heavy_library():
    heavy = {"jinja2", "rich", "matplotlib", "numba", "pandas", "sklearn"}
    code = f"import sys, flowjury.outputs.incidents; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
