import gzip
import json
import os
import random
import time
from collections import Counter
from io import FileIO

import pytest

from flowjury.core.errors import InputError
from flowjury.core.tally import Tally
from flowjury.flows.parser import TextReader
from flowjury.live import files, follower
from flowjury.live.follower import Follower
from flowjury.store.database import Store
from tests.live.sensors import HEADER, START, Sensor, ordinary


class Reader:
    """Collects the uids that a follower hands on, across restarts."""

    def __init__(self, path, store, **options):
        self.path, self.store, self.tally, self.uids = path, store, Tally(), []
        self.options = {"retain_hours": 48, "once": False, "resumable": True} | options
        self.follower = None
        self.restart()

    def restart(self):
        def reader(name, state):
            return TextReader(name, self.tally, state=state)

        if self.follower:
            self.follower.close()
        self.follower = Follower(self.path, self.store, self.tally, reader, **self.options)

    def read(self):
        while True:
            arrival = self.follower.read()
            self.uids += [uid for batch in arrival.flows for uid in batch["uid"]]
            self.follower.save(self.store)
            if arrival.ended or not arrival.more:
                return self.uids


def uids(count):
    return [f"C{number}" for number in range(count)]


@pytest.fixture
def follow(tmp_path):
    readers = []
    with Store(tmp_path / "site.db") as store:
        yield lambda path, **options: readers.append(Reader(path, store, **options)) or readers[-1]
        for reader in readers:
            reader.follower.close()


@pytest.fixture
def sensor(tmp_path):
    sensor = Sensor(tmp_path / "logs" / "current" / "conn.log")
    sensor.write(ordinary(10))
    yield sensor
    sensor.close()


@pytest.mark.parametrize("whole_folder", [False, True])
@pytest.mark.parametrize("stopped", [False, True])
@pytest.mark.parametrize("rotation", ["rename", "copy_and_truncate", "archive"])
def test_each_row_once_through_a_rotation(follow, sensor, rotation, stopped, whole_folder):
    reader = follow(sensor.path.parent if whole_folder else sensor.path)
    assert reader.read() == uids(10)
    sensor.write(ordinary(10, 10))
    getattr(sensor, rotation)()
    sensor.write(ordinary(30, 20))  # longer than the old file, so its size gives nothing away
    if stopped:
        reader.restart()
    assert sorted(reader.read()) == sorted(uids(50))
    assert not reader.tally.skipped


@pytest.mark.parametrize("seed", range(6))
def test_each_row_once_whatever_happens(follow, tmp_path, monkeypatch, seed):
    monkeypatch.setattr(files, "BLOCK_BYTES", 700)
    monkeypatch.setattr(follower, "MOST_OPEN", 3)
    rng = random.Random(seed)
    sensor = Sensor(tmp_path / "logs" / "current" / "conn.log", appending=seed % 2)
    sensor.write(b"")
    reader = follow([sensor.path, sensor.path.parent, tmp_path / "logs"][seed % 3])

    def disturb():
        rng.choice([reader.read, reader.read, reader.restart, list])()

    for first in range(0, 200, 10):
        data = ordinary(10, first)
        cut = rng.randrange(len(data))
        for part in (data[:cut], data[cut:]):
            sensor.write(part)
            disturb()
        rng.choice([sensor.rename, sensor.copy_and_truncate, sensor.archive, list])()
        disturb()
    sensor.close()
    assert Counter(reader.read()) == Counter(uids(200))
    assert not reader.tally.skipped


@pytest.mark.parametrize("start", [HEADER + b"\n", HEADER + b"restarted\n", b"40000\tS0\t1\t0\n"])
def test_logs_that_begin_with_the_same_stray_line_are_told_apart(follow, sensor, start):
    reader = follow(sensor.path)
    for first in (10, 20):
        sensor.rename()
        sensor.path.write_bytes(start + ordinary(10, first))
        reader.read()
    assert sorted(reader.uids) == sorted(uids(30))


def test_a_half_line_waits_for_its_other_half(follow, sensor, monkeypatch):
    monkeypatch.setattr(follower, "SETTLED_SECONDS", -1)
    monkeypatch.setattr(follower, "SCAN_SECONDS", 0)
    reader, line = follow(sensor.path), ordinary(1, 10)
    sensor.write(line[:30])
    time.sleep(0.06)
    assert reader.read() == reader.read() == uids(10)
    sensor.write(line[30:])
    assert reader.read() == uids(11)


def test_the_last_line_of_a_rotated_log_needs_no_newline(follow, sensor, monkeypatch):
    monkeypatch.setattr(follower, "SETTLED_SECONDS", -1)
    monkeypatch.setattr(follower, "SCAN_SECONDS", 0)
    sensor.write(ordinary(1, 10)[:-1])
    os.utime(sensor.rename(), (time.time() - 9,) * 2)
    sensor.write(ordinary(1, 11))
    time.sleep(0.06)
    reader = follow(sensor.path)
    assert sorted(reader.read()) == sorted(uids(12))
    reader.restart()
    assert len(reader.read()) == 12


def test_old_rotations_are_let_go_while_rows_keep_coming(follow, sensor, monkeypatch):
    monkeypatch.setattr(follower, "SETTLED_SECONDS", -1)
    monkeypatch.setattr(follower, "SCAN_SECONDS", 0)
    reader = follow(sensor.path, retain_hours=1)
    for hour in range(1, 9):
        sensor.rename()
        sensor.write(ordinary(10, 10 * hour))
        later = START * 2 + 3600 * hour
        monkeypatch.setattr(time, "time", lambda later=later: later)
        os.utime(sensor.path, (later, later))
        time.sleep(0.06)
        reader.read()
    assert reader.uids == uids(90)
    assert len(reader.follower._files) == len(reader.follower._logs) == 3


def test_a_file_is_read_on_after_it_is_moved_out_of_sight(follow, sensor, tmp_path):
    reader = follow(sensor.path)
    reader.read()
    sensor.path.rename(tmp_path / "elsewhere")
    reader.read()
    sensor.write(ordinary(5, 10))
    assert reader.read() == uids(15)


def test_an_archive_that_is_still_being_written(follow, sensor, monkeypatch):
    monkeypatch.setattr(follower, "SCAN_SECONDS", 0)
    packed = gzip.compress(HEADER + ordinary(5000, 10))
    archive = sensor.path.with_name("conn.log.1.gz")
    archive.write_bytes(packed[: len(packed) // 2])
    reader = follow(sensor.path)
    assert 10 < len(reader.read()) < 5010
    archive.write_bytes(packed)
    assert sorted(reader.read()) == sorted(uids(5010))
    assert not reader.tally.skipped and not reader.tally.notes


def test_a_cut_archive_keeps_its_whole_rows_and_is_reported(follow, sensor):
    packed = gzip.compress(HEADER + ordinary(5000, 10))
    sensor.path.with_name("conn.log.1.gz").write_bytes(packed[: len(packed) // 2])
    reader = follow(sensor.path, once=True)
    assert len(reader.read()) > 1000
    assert "cut short" in reader.tally.notes[0]


def test_logs_are_read_in_the_order_of_their_flows(follow, tmp_path):
    (logs := tmp_path / "logs").mkdir()
    for name, hour in (("a.log", 2), ("b.log", 0), ("c.log", 1)):
        (logs / name).write_bytes(HEADER + ordinary(3, 3 * hour, START + 3600 * hour))
    assert follow(logs).read() == uids(9)


def test_what_is_not_its_own_or_too_old_is_left_alone(follow, sensor):
    for first, name in enumerate(["conn_long.log", "other.log", "conn.log.9"], 20):
        sensor.path.with_name(name).write_bytes(HEADER + ordinary(1, first))
    os.utime(sensor.path.with_name("conn.log.9"), (time.time() - 49 * 3600,) * 2)
    reader = follow(sensor.path)
    assert reader.read() == uids(10)
    assert "Left out files" in reader.tally.notes[0]


def test_logs_that_repeat_open_connections_are_no_part_of_a_folder(follow, sensor):
    sensor.path.with_name("open_conn.log").write_bytes(HEADER + ordinary(3, 5))
    assert follow(sensor.path.parent).read() == uids(10)


def test_old_logs_beside_a_new_file_that_is_no_log_are_read(follow, sensor):
    os.utime(sensor.path, (1e9, 1e9))
    sensor.path.with_name("README").write_text("From the old sensor.\n")
    assert follow(sensor.path.parent).read() == uids(10)


def test_flows_are_known_by_content_and_the_store_is_never_opened(follow, tmp_path, monkeypatch):
    opened = []
    monkeypatch.setattr(files, "FileIO", lambda path: opened.append(path.name) or FileIO(path))
    (tmp_path / "behind-the-dns-server.log").write_bytes(HEADER + ordinary(3))
    assert follow(tmp_path).read() == uids(3)
    assert set(opened) == {"behind-the-dns-server.log"}


def test_a_long_stop_loses_nothing(follow, sensor, monkeypatch):
    reader = follow(sensor.path)
    reader.read()
    sensor.write(ordinary(5, 10))
    sensor.archive()
    later = time.time() + 9 * 86400
    monkeypatch.setattr(time, "time", lambda: later)
    sensor.write(ordinary(5, 15))
    os.utime(sensor.path, (later, later))
    reader.restart()
    assert sorted(reader.read()) == sorted(uids(20))


def test_eve_is_followed_among_its_other_events(follow, tmp_path):
    def event(number):
        flow = {"start": "2026-03-03T09:00:00.000000+0000", "pkts_toserver": 1}
        ends = {"src_ip": "10.0.0.1", "dest_ip": "192.0.2.1", "proto": "UDP"}
        return json.dumps({"event_type": "flow", "flow_id": number, "flow": flow} | ends).encode()

    sensor = Sensor(tmp_path / "eve.json", b"")
    sensor.write(b'{"timestamp":"2026-03-03T09:00:00.0+0000","event_type":"stats"}\n')
    reader = follow(sensor.path)
    for number in (1, 2, 3):
        sensor.write(event(number) + b"\n")
        sensor.copy_and_truncate()
        reader.read()
    sensor.close()
    assert reader.uids == ["1", "2", "3"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no such file"),
        (ordinary(5), "no header"),
        (b"#path\tdns\n#fields\tts\tquery\n1.0\texample.com\n", "dns log"),
        (b"\1\2\0" * 999, "binary"),
    ],
)
def test_what_can_never_give_a_flow_is_refused(follow, tmp_path, content, cause):
    if content:
        (tmp_path / "conn.log").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        follow(tmp_path / "conn.log")


def test_an_empty_folder_is_waited_on_but_never_called_clean(follow, tmp_path, caplog):
    sensor = Sensor(tmp_path / "logs" / "conn.log")
    with pytest.raises(InputError, match="no rows of a flow log"):
        follow(sensor.path.parent, once=True)
    reader = follow(sensor.path.parent)
    assert "no rows of a flow log yet" in caplog.text
    sensor.write(ordinary(3))
    sensor.close()
    assert reader.read() == uids(3)
