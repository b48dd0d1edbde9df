import pytest

from flowjury.detection.incident import Peer
from flowjury.outputs.wording import amount, endpoint, period, service
from tests.incident_examples import HOUR, START


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (1234567, "", "1,234,567"),
        (0.01234, "", "0.0123"),
        (100, "%", "100%"),
        (59.5, "s", "59.5 s"),
        (600, "s", "10 min"),
        (9000, "s", "2.5 h"),
        (999, "bytes", "999 bytes"),
        (2.5e9, "bytes", "2.5 GB"),
    ],
)
def test_amounts(value, unit, text):
    assert amount(value, unit) == text


def test_a_period_repeats_only_what_differs():
    assert period(START, START) == "2026-03-02 09:30 UTC"
    assert period(START, START + 24 * HOUR) == "2026-03-02 09:30 to 2026-03-03 09:30 UTC"


def test_endpoints():
    assert endpoint("fd00::1", 53, "udp") == "[fd00::1]:53"
    assert endpoint("10.0.0.1", 8, "icmp") == "10.0.0.1"
    assert endpoint("10.0.0.1", 0, "gre") == "10.0.0.1"


@pytest.mark.parametrize(
    ("port", "proto", "text"),
    [(0, "gre", "gre"), (8, "icmp", "icmp"), (0, "tcp", "0/tcp"), (443, "unknown", "443/unknown")],
)
def test_a_service_has_a_port_only_where_its_protocol_does(port, proto, text):
    assert service(Peer("192.0.2.1", port, proto, 1, None)) == text
