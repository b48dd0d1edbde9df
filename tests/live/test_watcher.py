import logging
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

import flowjury
from flowjury.api.watch import watch
from flowjury.core.errors import InputError
from flowjury.live import files, judging, reloading, watcher
from flowjury.store import segments
from flowjury.store.database import Store
from flowjury.store.feeds import read_feeds
from flowjury.store.outbox import oldest
from tests.live.kills import contents, run_with_kills
from tests.live.sensors import (
    HEADER,
    START,
    Running,
    Sensor,
    Watching,
    office,
    ordinary,
    row,
    scan,
    stored,
)

ROOT = Path(__file__).parents[2]
ALLOW = '[[allow]]\nhost = "10.0.0.66"\nreason = "our scanner"\n'


def detected(inputs, **options):
    return sorted(flowjury.detect(inputs, **options), key=lambda incident: incident.id)


def replay(path, store, **options):
    return list(watch(path, store=store, once=True, **options))


def feed_of(path):
    with Store(path) as store:
        return read_feeds(store)[0]


@pytest.fixture
def sensor(tmp_path):
    sensor = Sensor(tmp_path / "logs" / "conn.log")
    sensor.write(ordinary(100))
    yield sensor
    sensor.close()


@pytest.fixture
def store(tmp_path):
    return tmp_path / "site.db"


@pytest.fixture
def hasty(monkeypatch):
    """Small blocks, each saved by itself, and rewritten often."""
    monkeypatch.setattr(files, "BLOCK_BYTES", 20_000)
    monkeypatch.setattr(watcher, "BACKLOG_SAVE_SECONDS", 0)
    monkeypatch.setattr(segments, "FEWEST_SEGMENTS", 3)


def test_a_replay_leaves_what_detect_finds_and_a_second_adds_nothing(tmp_path, store, hasty):
    header, rows = office()
    (log := tmp_path / "conn.log").write_bytes(header + b"".join(rows))
    assert replay(log, store)
    assert stored(store) == detected(log) != []
    replay(ROOT / "examples" / "conn.log.gz", whole := tmp_path / "whole.db")
    assert replay(log, store) == []
    assert contents(store) == contents(whole)


def test_kills_and_rotations_change_nothing(command, tmp_path, store):
    header, rows = office()
    replay(ROOT / "examples" / "conn.log.gz", store)
    broken = run_with_kills(command, tmp_path, header, rows, kills=3, seed=1)
    replay(tmp_path / "logs" / "current", broken)
    assert contents(broken) == contents(store)


def test_a_scan_comes_out_on_a_quiet_link_and_only_once(sensor):
    with Watching(sensor.path) as watching:
        sensor.write(scan())
        watching.saw("opened")
        sensor.write(ordinary(100, 100))
        watching.until(lambda: watching.tally.rows == 1200)
    assert [change.event for change in watching.changes].count("opened") == 1


def test_a_scan_does_not_wait_for_the_next_round(sensor, monkeypatch):
    monkeypatch.setattr(judging, "REST", 1e9)
    sensor.write(scan("10.0.0.77"))
    with Watching(sensor.path) as watching:
        watching.saw("opened", "10.0.0.77")
        sensor.write(scan())
        watching.saw("opened")


def test_a_change_of_severity_is_told_to_those_who_heard_of_it(sensor, tmp_path):
    (rules := tmp_path / "rules.toml").write_text('[[bad]]\naddress = "192.0.2.9"\nreason = "x"\n')
    told = {"low": [], "medium": []}
    for answered in (False, True):
        sensor.write(row(START, f"K{answered}", "192.0.2.9", "10.0.0.5", 443, answered))
        for least, events in told.items():
            changes = replay(sensor.path, tmp_path / f"{least}.db", rules=rules, min_severity=least)
            events += [(change.event, change.incident.severity) for change in changes]
    assert told["low"] == [("opened", "low"), ("changed", "medium")]
    assert told["medium"] == [("opened", "medium")]


def test_rules_are_read_again_and_bad_ones_refused(sensor, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(reloading, "CHECK_SECONDS", 0.05)
    (rules := tmp_path / "rules.toml").write_text("")
    sensor.write(scan())
    with Watching(sensor.path, rules=rules) as watching:
        watching.saw("opened")
        rules.write_text(ALLOW)
        watching.saw("withdrawn")
        rules.write_text(ALLOW.replace("host", "hots"))
        watching.until(lambda: "Keeping the old rules" in caplog.text)
        sensor.write(scan("10.0.0.77"))
        watching.saw("opened", "10.0.0.77")
    assert "rules.toml, line 2" in caplog.text
    assert [c.event for c in watching.changes if c.incident.host == "10.0.0.66"][-1] == "withdrawn"


def test_names_are_followed_and_outlast_their_logs(sensor, tmp_path, store):
    (rules := tmp_path / "rules.toml").write_text(
        '[[bad]]\naddress = "198.51.100.7"\nreason = "x"\n'
    )
    dns = Sensor(sensor.path.with_name("dns.log"), b"#path\tdns\n#fields\tts\tquery\tanswers\n")
    dns.write(b"1.0\tbad.example\t198.51.100.7\n")
    dns.close()
    replay(sensor.path, store, rules=rules)
    assert stored(store) == detected(sensor.path, rules=rules)
    dns.path.unlink()
    sensor.write(ordinary(5, 100))
    replay(sensor.path, store, rules=rules)
    assert [(i.flows, i.peers[0].name) for i in stored(store)] == [(105, "bad.example")]


@pytest.mark.parametrize("wild", [0, 1e9, 4e9, 2.5e11])
def test_a_wild_time_expires_nothing(sensor, store, wild):
    sensor.write(scan() + row(wild, "wild"))
    replay(sensor.path, store, retain=1)
    sensor.write(ordinary(100, 100, START + 3600))
    assert replay(sensor.path, store, retain=1) == []
    assert stored(store) == detected(sensor.path) != []
    assert feed_of(store).notes[1].startswith("Judged 1,201 flows")


def test_old_hours_are_judged_then_forgotten_and_their_incidents_kept(sensor, store, hasty):
    sensor.write(scan())
    for hour in range(1, 12):
        sensor.write(ordinary(100, 100 * hour, START + 3600 * hour))
    assert "withdrawn" not in [change.event for change in replay(sensor.path, store, retain=2)]
    assert [(i.host, i.flows) for i in stored(store)] == [("10.0.0.66", 1000)]
    with Store(store) as database:
        hours = {hour - START // 3600 for hour, _ in segments.read_segments(database)}
    assert hours == {9, 10, 11}
    assert feed_of(store).notes[1].startswith("Judged 300 flows")


def test_crowded_memory_lets_old_hours_go(sensor, store, monkeypatch, caplog):
    monkeypatch.setattr(watcher, "MOST_CELLS", 500)
    sensor.write(scan() + ordinary(100, 100, START + 3600))
    replay(sensor.path, store)
    replay(sensor.path, store)
    assert "let go early" in caplog.text
    assert feed_of(store).notes[1].startswith("Judged 100 flows")


def test_one_warning_for_silence_and_one_for_recovery(sensor, store, caplog):
    with Watching(sensor.path, store=store, silence=0.5) as watching:
        watching.until(lambda: "is silent" in caplog.text and feed_of(store).state == "silent")
        sensor.write(ordinary(1, 100))
        watching.until(lambda: "rows again" in caplog.text)
    said = [record.message for record in caplog.records if record.levelno == logging.WARNING]
    assert "its last row came at 20" in said[0] and "rows again" in said[1]
    assert (feed_of(store).state, feed_of(store).rows) == ("stopped", 101)


def test_an_event_that_was_not_taken_comes_again(sensor, store):
    sensor.write(scan())
    events = watch(sensor.path, store=store)
    first = next(events)
    events.close()
    assert replay(sensor.path, store) == [first]
    with Store(store) as database:
        assert oldest(database, "output", 1) == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_second_watcher_is_refused_and_a_signal_stops_the_first(command, sensor, store, number):
    sensor.write(scan())
    with Running(command, sensor.path, "--store", store) as first:
        assert first.event()["event"] == "opened"
        with pytest.raises(InputError, match=rf"another watcher \(process {first.process.pid}\)"):
            replay(sensor.path, store)
        first.process.send_signal(number)
        assert first.process.wait() == 0
        assert b"Read 1,100 rows" in first.process.stderr.read()
    assert replay(sensor.path, store) == []
    assert stored(store) == detected(sensor.path)


def test_a_full_disk_is_an_error_and_loses_nothing(command, sensor, store, tmp_path):
    replay(sensor.path, store)
    sensor.write(b"".join(scan(f"10.0.1.{n}", START + 3600 * n) for n in range(9)))

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    arguments = [*command, "watch", sensor.path, "--store", store, "--once"]
    full = subprocess.run(arguments, preexec_fn=limit, capture_output=True, text=True)
    assert (full.returncode, "disk" in full.stderr, "Traceback" in full.stderr) == (2, True, False)
    replay(sensor.path, store)
    replay(sensor.path, roomy := tmp_path / "roomy.db")
    assert contents(store) == contents(roomy)


def test_a_store_of_version_1_goes_on_where_it_stopped(tmp_path, store):
    """The fixture read the first 300 rows of this scan and a dns.log; one post is queued."""
    shutil.copy(ROOT / "tests" / "fixtures" / "v1" / "watcher.db", store)
    with Store(store) as database:
        assert oldest(database, "webhook", 9)[0].change.incident.host == "10.0.0.66"
    (log := tmp_path / "conn.log").write_bytes(HEADER + scan(targets=900))
    replay(log, store)
    (incident,) = stored(store)
    assert (incident.flows, feed_of(store).rows) == (900, 600)
    assert incident.peers[0].name == "first.example"
