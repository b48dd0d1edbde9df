import pytest

from flowjury.core.community import community_id

PUBLISHED = [
    (("128.232.110.120", 34855, "66.35.250.204", 80, "tcp"), "1:LQU9qZlK+B5F3KDmev6m5PMibrg="),
    (("66.35.250.204", 80, "128.232.110.120", 34855, "tcp"), "1:LQU9qZlK+B5F3KDmev6m5PMibrg="),
    (("192.168.1.52", 54585, "8.8.8.8", 53, "udp"), "1:d/FP5EW3wiY1vCndhwleRRKHowQ="),
    (("192.168.0.89", 8, "192.168.0.1", 0, "icmp"), "1:X0snYXpgwiv9TZtqg64sgzUn6Dk="),
    (("192.168.0.1", 0, "192.168.0.89", 0, "icmp"), "1:X0snYXpgwiv9TZtqg64sgzUn6Dk="),
]


@pytest.mark.parametrize(("flow", "expected"), PUBLISHED)
def test_the_published_values(flow, expected):
    assert community_id(*flow) == expected


@pytest.mark.parametrize("flow", [(None, 80, "tcp"), (None, None, "icmp"), (1, 2, "unknown")])
def test_there_is_no_id_without_what_it_is_made_from(flow):
    assert community_id("10.0.0.1", flow[0], "10.0.0.2", flow[1], flow[2]) is None
