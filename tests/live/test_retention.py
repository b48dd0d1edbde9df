import json
import random

from flowjury.live.retention import Calendar


def filled(hours, retain=3):
    calendar = Calendar(retain)
    for hour in hours:
        calendar.enter({hour: 100})
    return calendar


def test_the_oldest_hours_go_first():
    calendar = filled(range(100, 106))
    assert calendar.overdue() == [100, 101]
    calendar.forget([100, 101])
    assert calendar.overdue() == []
    assert round(calendar.horizon.timestamp()) == 102 * 3600


def test_wild_rows_expire_nothing_and_age_out_in_their_turn():
    calendar, rng = filled(range(100, 104)), random.Random(0)
    wild = sorted(rng.sample(range(-9999, 99), 500) + rng.sample(range(200, 10**7), 500))
    calendar.enter(dict.fromkeys(wild, 1))
    assert calendar.overdue() == []
    calendar.enter(dict.fromkeys(range(104, 109), 100))
    assert calendar.overdue() == [*range(100, 104), *wild, 104]
    calendar.forget(calendar.overdue())
    assert round(calendar.horizon.timestamp()) == 105 * 3600


def test_a_jump_of_the_clock_costs_one_hour():
    assert filled([100, 101, 102, 103, 900_000]).overdue() == [100]


def test_late_rows_do_not_keep_an_hour_alive():
    assert filled([100, 101, 102, 103, 100, 104]).overdue() == [100]


def test_crowded_memory_gives_up_an_hour_but_never_the_last():
    assert filled([100, 101]).overdue(crowded=True) == [100]
    assert filled([100]).overdue(crowded=True) == []


def test_state_survives_json():
    state = json.loads(json.dumps(filled([5, 4, 3, 2, 1]).state))
    assert Calendar(3, state).overdue() == [5]
