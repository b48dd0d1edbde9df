from collections import Counter

import pytest

from flowjury.core.errors import FlowjuryError
from flowjury.detection.incident import worst_first
from flowjury.outputs.wording import by_host
from flowjury.store.browsing import (
    Filter,
    find_hosts,
    find_incident,
    find_incidents,
    next_unreviewed,
    overview,
)
from flowjury.store.database import Store
from flowjury.store.incidents import HISTORY_LENGTH, add_incidents, sync_incidents
from flowjury.store.verdicts import judge, read_judgements
from tests.incident_examples import crowd, incident

CROWD = list(crowd(230, hosts=60))


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "s.db") as store:
        yield store


def ids(store, **wanted):
    return [entry.incident.id for entry in find_incidents(store, Filter(**wanted))[0]]


@pytest.mark.parametrize(
    ("wanted", "keep"),
    [
        (Filter(), lambda one: True),
        (Filter(severity="serious"), lambda one: one.severity != "low"),
        (Filter(severity="medium"), lambda one: one.severity == "medium"),
        (
            Filter(kind="flood", host="10.0.0.14"),
            lambda o: (o.kind, o.host) == ("flood", "10.0.0.14"),
        ),
        (Filter(words="10.0.0.1"), lambda one: one.host == "10.0.0.1"),
        (Filter(words="10.0.0."), lambda one: True),
        (Filter(words="UPDATES.ex  scan"), lambda one: one.kind == "horizontal-scan"),
        (Filter(words="*"), lambda one: False),
        (Filter(words="[a-z]"), lambda one: False),
        (Filter(words="\0"), lambda one: False),
        (Filter(words="' OR 1 --"), lambda one: False),
    ],
)
def test_the_pages_of_a_filter_hold_each_match_once_in_order(store, wanted, keep, monkeypatch):
    monkeypatch.setattr("flowjury.store.browsing._DEEP", 100)
    add_incidents(store, CROWD)
    expected = worst_first(filter(keep, CROWD))
    pages = [find_incidents(store, wanted, page) for page in range(1, 7)]
    assert [entry.incident for entries, _ in pages for entry in entries] == expected
    assert {total for _, total in pages} == {len(expected)}


def test_hosts_are_ranked_and_counted_as_in_the_table(store):
    add_incidents(store, CROWD)
    entries = [entry for page in (1, 2) for entry in find_hosts(store, page)[0]]
    assert [(entry.worst, entry.counts) for entry in entries] == [
        (own[0], Counter(one.severity for one in own)) for own in by_host(CROWD).values()
    ]
    assert overview(store)[0] == Counter(one.severity for one in CROWD) + Counter(unreviewed=230)


def test_a_verdict_outlasts_syncs_and_withdrawal(store):
    sync_incidents(store, [incident()])
    judge(store, "a", "confirmed", "Reimaged.")
    for now in ([incident(flows=1)], [], [incident(flows=2)]):
        sync_incidents(store, now)
        assert ids(store, view="confirmed") == ["a"]
    (judgement,) = read_judgements(store)
    assert (judgement.note, judgement.incident) == ("Reimaged.", incident())
    judge(store, "a", None)
    assert (read_judgements(store), ids(store, view="unreviewed")) == ([], ["a"])


def test_a_false_alarm_is_hidden_until_it_grows_worse(store):
    sync_incidents(store, [incident(severity="medium")])
    judge(store, "a", "false")
    sync_incidents(store, [incident(severity="medium", flows=9999)])
    assert (ids(store), ids(store, view="false"), find_hosts(store)) == ([], ["a"], ([], 0))
    sync_incidents(store, [incident()])
    assert ids(store, view="unreviewed") == ["a"]


def test_review_goes_down_the_list_and_round_again(store):
    add_incidents(store, [incident("d", severity="low"), *map(incident, "abc")])
    judge(store, "c", "false")
    assert [next_unreviewed(store, after=id) for id in "abcd"] == list("bdda")


def test_a_verdict_on_nothing_is_refused(store):
    with pytest.raises(FlowjuryError, match="no incident b"):
        judge(store, "b", "false")


def test_the_history_of_a_flapping_incident_is_bounded(store):
    with store.transaction():
        for _ in range(HISTORY_LENGTH):
            sync_incidents(store, [incident()])
            sync_incidents(store, [])
    entry, history = find_incident(store, "a")
    assert (entry.status, history[0].event, len(history)) == (
        "withdrawn",
        "withdrawn",
        HISTORY_LENGTH,
    )
