import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from flowjury.cli.main import COMMANDS
from flowjury.detection.settings import BUNDLED_JURY
from flowjury.flows.writers import FLOW_WRITERS, write_frames
from tests.traffic import IGNORED, PEER, addresses, every, flows

EXAMPLE = Path(__file__).parents[2] / "examples" / "conn.log.gz"


@pytest.fixture
def log(tmp_path):
    scan = flows(range(100), dst=addresses("198.18", 100), port=23, ending=IGNORED)
    write_frames([scan], tmp_path / "conn.log", FLOW_WRITERS)
    return tmp_path / "conn.log"


def test_the_whole_output(cli, log):
    done = cli("detect", log)
    assert done.stdout == (Path(__file__).parent / "scan.txt").read_text()
    assert done.stderr.splitlines()[-3:] == [
        "Read 100 rows from 1 Zeek file; none skipped.",
        "Judged 100 flows of 1 host over 99 s.",
        "Too little data to check for: slow-scan, flood, inbound-flood, beacon, repeated-contact, "
        "peer-rotation.",
    ]


@pytest.mark.parametrize(("severity", "status"), [("low", 1), ("medium", 1), ("high", 0)])
def test_fail_on(cli, log, severity, status):
    assert cli("detect", log, "--fail-on", severity).returncode == status


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.log"], "missing.log"),
        (["empty.log"], "empty.log"),
        (["binary.log"], "binary.log"),
        (["words.txt"], "words.txt"),
        (["conn.log", "--report", "missing/out.html"], "cannot write"),
        (["conn.log", "--report", "conn.log"], "also an input"),
        (["conn.log", "--report", "empty.log", "--rules", "empty.log"], "also an input"),
        (["--report", "words.txt", "conn.log"], "not a report"),
        (["conn.log", "-o", "out.csv"], "no option -o"),
        (["conn.log", "--store", "words.txt"], "words.txt"),
        (["conn.log", "--model", "cut.fjm"], "damaged"),
        (["conn.log", "--baseline", "cut.fjm"], "not a flowjury baseline"),
        (["conn.log", "--rules", "words.txt"], "line 1"),
        (["conn.log", "--home", "10.0.0.0/40"], "10.0.0.0/40"),
        (["conn.log", "--since", "yesterday"], "yesterday"),
        (["conn.log", "--since", "2031-01-01"], "none of the 100 flows"),
        (["conn.log", "--format", "xml"], "xml"),
        (["conn.log", "--fromat", "csv"], "--fromat"),
    ],
)
def test_bad_input_is_one_line_and_status_2(cli, log, monkeypatch, arguments, cause):
    monkeypatch.chdir(log.parent)
    Path("empty.log").touch()
    Path("binary.log").write_bytes(bytes(range(256)) * 9)
    Path("words.txt").write_text("some words\nand more words\n")
    Path("cut.fjm").write_bytes(BUNDLED_JURY.read_bytes()[:9000])
    done = cli("detect", *arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert cause in done.stderr


def test_names_come_from_the_logs_beside_and_work_in_rules(cli, tmp_path):
    write_frames([flows(every(20, 2), port=4321)], tmp_path / "conn.log", FLOW_WRITERS)
    answer = {"ts": 1, "id.orig_h": "10.0.0.5", "query": "cam.example.org", "answers": [PEER]}
    (tmp_path / "dns.log").write_text(json.dumps(answer) + "\n")
    rules = tmp_path / "rules.toml"
    rules.write_text('[[allow]]\nname = "*.example.org"\nreason = "the camera"\n')
    assert f"{PEER} (cam.example.org)" in cli("detect", tmp_path / "conn.log").stdout
    muted = cli("detect", tmp_path / "conn.log", "--rules", rules)
    assert "which is all there were" in muted.stderr and "(the camera): 1 hit" in muted.stderr


def test_the_search_command_finds_the_incidents_rows(cli, log):
    incident = json.loads(cli("detect", log, "--format", "jsonl").stdout)
    rows = subprocess.check_output(
        incident["search"], shell=True, env=os.environ | {"LOGS": str(log)}
    )
    assert rows.count(b"\n") == incident["flows"]


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_examples(cli, name):
    assert cli(name, "--help").stdout.count(f"flowjury {name} ") >= 2


def test_a_closed_pipe_is_no_error(command):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*command, "detect", EXAMPLE], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert done.returncode == 141 and b"Error" not in done.stderr


def test_ctrl_c_leaves_no_traceback_and_no_file(command, log):
    arguments = [*command, "detect", "-", "--report", log.with_name("out.html")]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        # More than a pipe holds, so the command is reading by the time this returns.
        process.stdin.write(log.read_bytes() * 300)
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130 and b"Traceback" not in process.stderr.read()
    assert list(log.parent.iterdir()) == [log]


def test_detecting_imports_no_training_library():
    script = (
        f"import sys, flowjury; flowjury.detect({str(EXAMPLE)!r});"
        "print({'sklearn', 'lightgbm', 'pandas', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
