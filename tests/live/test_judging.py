import pytest

from flowjury.activity.table import Activity
from flowjury.core.tally import Tally
from flowjury.detection.detector import Detector
from flowjury.detection.settings import Settings
from flowjury.flows.parser import TextReader
from flowjury.live.judging import Judge
from tests.live.sensors import HEADER, START, ordinary, row, scan


def detector_of(rows):
    detector = Detector()
    for batch in TextReader("conn.log", Tally()).feed(HEADER + rows):
        detector.add(batch)
    return detector


def run_round(judge):
    judge.begin(Settings(), ())
    judge.pause(None)
    assert judge.collect()


EARLIER = ordinary(100) + row(START - 7200, "first", "10.0.0.66", "45.1.1.1", 23, False)


@pytest.fixture
def judge():
    judge = Judge(detector_of(EARLIER).activity)
    run_round(judge)
    yield judge
    judge.close()


def test_a_glance_judges_a_suspect_on_all_of_its_activity(judge):
    judge.add(detector_of(scan()).activity)
    assert judge.glance(Settings())
    (whole,) = detector_of(EARLIER + scan()).judge().incidents
    assert whole.flows == 1001
    assert list(judge.incidents.values()) == [whole]
    assert not judge.glance(Settings())


def test_a_round_that_began_earlier_does_not_withdraw_what_a_glance_found(judge):
    judge.begin(Settings(), ())
    judge.add(detector_of(scan()).activity)
    assert judge.glance(Settings())
    judge.pause(None)
    assert not judge.collect().judgement.incidents
    assert [incident.host for incident in judge.incidents.values()] == ["10.0.0.66"]


def test_forgetting_reaches_activity_that_still_waits(judge):
    judge.add(detector_of(scan()).activity)
    judge.add(Activity())
    judge.forget([START // 3600])
    run_round(judge)
    assert judge.last.judgement.coverage.flows == 1
