from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowjury.detection.incident import Picture
from flowjury.outputs.drawings import MOST_SLOTS, MOST_TICKS, Span, plot
from tests.incident_examples import START, incident

VALUES = st.integers(-(10**12), 10**12) | st.floats(-1e12, 1e12).map(lambda x: round(x, 6))


def active_at(seconds):
    times = sorted(START + timedelta(seconds=second) for second in seconds)
    hours = [(int(time.timestamp()) // 3600 * 3600, 1) for time in times]
    return incident(first_seen=times[0], last_seen=times[-1], timeline=hours)


@given(st.lists(st.integers(-(10**9), 10**9) | st.integers(0, 10**5), min_size=1))
def test_a_timeline_shows_every_flow_inside_its_frame(seconds):
    span = Span.of([one := active_at(seconds)])
    bars = span.bars(one)
    assert sum(int(bar.label.split()[-2]) for bar in bars) == len(seconds)
    assert all(0 <= bar.x < bar.x + bar.width <= 100.1 for bar in bars)
    assert len(bars) <= MOST_SLOTS + 1
    assert len(span.ticks()) <= MOST_TICKS


def test_a_short_capture_is_drawn_to_the_minute():
    early, late = active_at([0, 300]), active_at([900, 1200])
    span = Span.of([early, late])
    (bar,) = span.bars(late)
    assert (bar.x, bar.width) == pytest.approx((75, 25), abs=1)
    assert (75, "09:45") in span.ticks()


@given(st.lists(st.tuples(VALUES, VALUES), max_size=20), st.sampled_from(["bars", "points"]))
def test_every_mark_is_inside_its_picture(pairs, style):
    drawn = plot(Picture("", style, "", "", [x for x, _ in pairs], [y for _, y in pairs]))
    assert all(-4 <= mark.x <= 100 and 0 <= mark.y <= 100 for mark in drawn.marks)
    assert style == "bars" or len(drawn.marks) == len(pairs)


def test_points_stand_where_the_axes_say():
    drawn = plot(Picture("", "points", "", "", [0, 40, 100], [0, 3000, 5000]))
    assert (drawn.marks[1].x, "40") in drawn.x_ticks
    assert (drawn.marks[1].y, "3k") in drawn.y_ticks
