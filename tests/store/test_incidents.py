import shutil
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowjury.detection.incident import SEVERITIES
from flowjury.store import incidents as stored
from flowjury.store.database import Store
from flowjury.store.feeds import read_feeds
from flowjury.store.incidents import add_incidents, sync_incidents
from flowjury.store.verdicts import read_judgements
from tests.incident_examples import HOUR, START, hostile, incident, read_incidents


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "s.db") as store:
        yield store


def events(changes):
    return [(change.event, change.incident.id, change.before) for change in changes]


def test_an_incident_is_opened_changed_withdrawn_and_opened_again(store):
    assert events(sync_incidents(store, [incident(severity="low")])) == [("opened", "a", None)]
    assert sync_incidents(store, [incident(severity="low", flows=5000)]) == []
    assert read_incidents(store) == [incident(severity="low", flows=5000)]
    assert events(sync_incidents(store, [incident()])) == [("changed", "a", "low")]
    assert events(sync_incidents(store, [])) == [("withdrawn", "a", "high")]
    assert sync_incidents(store, []) == read_incidents(store) == []
    assert events(sync_incidents(store, [incident()])) == [("opened", "a", None)]


@given(st.lists(st.dictionaries(st.sampled_from("abc"), st.sampled_from(SEVERITIES)), max_size=5))
def test_replaying_the_events_gives_the_last_list(tmp_path_factory, rounds):
    told = {}
    with Store(tmp_path_factory.mktemp("store") / "s.db") as store:
        for now in rounds:
            for change in sync_incidents(store, [incident(n, severity=s) for n, s in now.items()]):
                assert told.pop(change.incident.id, None) == change.before
                if change.event != "withdrawn":
                    told[change.incident.id] = change.incident.severity
            assert told == now == {one.id: one.severity for one in read_incidents(store)}


def test_an_incident_that_ages_out_is_kept_at_its_fullest(store):
    sync_incidents(store, [incident()])
    faded = incident(severity="low", first_seen=START + 2 * HOUR, flows=10)
    assert sync_incidents(store, [faded], horizon=START + 2 * HOUR) == []
    assert sync_incidents(store, [], horizon=START + 2.5 * HOUR) == []
    assert read_incidents(store) == [incident()]
    again = incident(first_seen=START + 50 * HOUR, last_seen=START + 51 * HOUR)
    assert events(sync_incidents(store, [again], horizon=START + 9 * HOUR)) == [
        ("opened", "a", None)
    ]
    assert events(sync_incidents(store, [], horizon=START + 9 * HOUR)) == [
        ("withdrawn", "a", "high")
    ]


def test_adding_the_same_incidents_again_writes_nothing(store):
    assert len(add_incidents(store, [incident(), hostile()])) == 2
    with store.transaction() as db:
        written = db.total_changes
        assert add_incidents(store, [incident(), hostile()]) == []
        assert db.total_changes == written
    assert read_incidents(store) == [incident(), hostile()]


def test_runs_on_other_logs_and_a_watcher_leave_added_incidents_alone(store):
    add_incidents(store, [incident("a")])
    add_incidents(store, [incident("b"), incident("a", severity="low", last_seen=START)])
    assert sync_incidents(store, []) == []
    assert read_incidents(store) == [incident("a"), incident("b")]


def test_a_watcher_forgets_what_is_long_over(store, monkeypatch):
    sync_incidents(store, [incident("over"), incident("open")])
    sync_incidents(store, [incident("open")], horizon=START + HOUR)
    assert len(read_incidents(store)) == 2
    later = time.time() + (stored.KEPT_DAYS + 1) * 86400
    monkeypatch.setattr(stored.time, "time", lambda: later)
    sync_incidents(store, [incident("open")])
    with store.snapshot() as db:
        for table in ("incidents", "bodies", "history"):
            assert db.execute(f"SELECT count(*) FROM {table}").fetchone() == (1,)


def test_a_version_1_store_opens(tmp_path):
    path = shutil.copy(Path(__file__).parents[1] / "fixtures/v1/incidents.db", tmp_path)
    with Store(path, create=False) as store:
        (standing,) = read_incidents(store)
        assert (standing.id, standing.last_seen) == ("a", START + 3 * HOUR)
        assert (standing.peers[0].name, standing.picture.y) == ("updates.example", [5, 90, 4])
        assert [(j.verdict, j.note) for j in read_judgements(store)] == [("false", "Our updater.")]
        assert [(feed.name, feed.rows) for feed in read_feeds(store)] == [("conn.log", 2400)]
        assert events(sync_incidents(store, [])) == [("withdrawn", "a", "high")]
