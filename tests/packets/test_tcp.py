"""Expected values follow Zeek's description of conn.log, and its timers' defaults."""

import random

import pytest

from flowjury.packets.causes import CORRUPT, PHRASES
from flowjury.packets.layout import MAX_HISTORY
from tests.packets.craft import CLIENT, SERVER, metered, pcap, talk, tcp

OPEN = "> S, < SA, > A"
CLOSE = "> FA, < FA, > A"


def described(packets, columns=("state", "history", "src_bytes", "dst_bytes")):
    return metered(pcap(packets))[0].select(columns).rows()


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("> S", ("S0", "S", None, None)),
        ("> S, > S", ("S0", "S", 0, 0)),
        ("> S, < RA", ("REJ", "Sr", 0, 0)),
        ("> S, > R", ("RSTOS0", "SR", 0, 0)),
        ("> S, > FA", ("SH", "SF", 0, 0)),
        ("> S, < SA, > R", ("RSTO", "ShR", 0, 0)),
        (f"{OPEN}, > PA 10, < PA 200", ("S1", "ShADd", 10, 200)),
        (f"{OPEN}, > PA 10, < PA 200, {CLOSE}", ("SF", "ShADdFf", 10, 200)),
        (f"{OPEN}, > FA 10", ("S2", "ShAF", 10, 0)),
        (f"{OPEN}, < FA", ("S3", "ShAf", 0, 0)),
        (f"{OPEN}, > PA 10, < R", ("RSTR", "ShADr", 10, 0)),
        (f"{OPEN}, > FA, > R", ("RSTO", "ShAFR", 0, 0)),
        (f"{OPEN}, > FA, > R at=1, < FA", ("SF", "ShAFRf", 0, 0)),
        (f"{OPEN}, {CLOSE}, > R at=2, > R at=2, > R at=1", ("SF", "ShAFfRR", 0, 0)),
        (f"{OPEN}, > R at=900000000", ("RSTO", "ShAR", 0, 0)),
        ("> PA 10, < PA 20", ("OTH", "Dd", 10, 20)),
        ("> R, > R", ("OTH", "R", 0, 0)),
        ("> -, > -", ("OTH", None, 0, 0)),
        ("> SF", ("SH", "Q", None, None)),
        ("> FR", ("OTH", "I", None, None)),
        (f"{OPEN}, < A zero, > PA 1", ("S1", "ShAawD", 1, 0)),
        (f"{OPEN}, > PA 5" + ", > PA 5 at=1" * 9, ("S1", "ShADT", 5, 0)),
        (f"{OPEN}, > PA 5" + ", > PA 5 at=1" * 100, ("S1", "ShADTTT", 5, 0)),
        (f"{OPEN}, < PA 50, < PA 50 lost, < PA 50, > A", ("S1", "ShAdg", 0, 150)),
        (f"{OPEN}, < PA 50 at=51, > A ack=1, < PA 50 at=1, > A", ("S1", "ShAdt", 0, 100)),
        (f"{OPEN}" + ", > PA 5 lost, > PA 5, < A" * 10, ("S1", "ShADaGG", 100, 0)),
        ("> S, < SA, > FA at=3000000001, < FA", ("SF", "ShFf", 3_000_000_000, 0)),
        (
            f"{OPEN}" + "".join(f", > PA 1 at={n * 10**9}" for n in range(1, 10)),
            ("S1", "ShAD", 9 * 10**9, 0),
        ),
    ],
    ids=range(28),
)
def test_state_history_and_payload(script, expected):
    assert described(talk(script)) == [expected]


@pytest.mark.parametrize(
    ("script", "ports", "expected"),
    [
        ("< SA, > A", (40000, 80), (CLIENT, "S1", "^hA")),
        ("< SA, < R", (40000, 80), (CLIENT, "RSTRH", "^hr")),
        ("< SA, < FA", (40000, 80), (CLIENT, "SHR", "^hf")),
        ("< PA 5", (40000, 443), (CLIENT, "OTH", "^d")),
        ("< PA 5", (8080, 443), (CLIENT, "OTH", "^d")),
        ("< PA 5", (22, 443), (SERVER, "OTH", "D")),
        ("< S", (40000, 80), (SERVER, "S0", "S")),
        ("< SA, > R", (40000, 9999), (SERVER, "REJ", "Hr")),
        (f"< SA, > A, > PA 5, < A, {CLOSE}", (40000, 9999), (CLIENT, "SF", "^hADaFf")),
        ("< SA, > S, > A", (40000, 9999), (CLIENT, "S1", "Hs^A")),
    ],
    ids=range(10),
)
def test_the_originator(script, ports, expected):
    assert described(talk(script, ports), ("src_ip", "state", "history")) == [expected]


@pytest.mark.parametrize(
    ("script", "port", "histories"),
    [
        ("> S, +4.9, > S", 80, ["S"]),
        ("> S, +3, > S, +3, > S", 80, ["S", "S"]),
        ("> S, < RA, > S", 80, ["Sr", "S"]),
        ("> S, > S at=77", 80, ["S", "S"]),
        (f"{OPEN}, +299, > PA 1", 80, ["ShAD"]),
        (f"{OPEN}, +301, > PA 1", 80, ["ShA", "D"]),
        (f"{OPEN}, +3500, > PA 1", 22, ["ShAD"]),
        (f"{OPEN}, +3601, > PA 1", 22, ["ShA", "D"]),
        (f"{OPEN}, {CLOSE}, +4, > R", 80, ["ShAFfR"]),
        (f"{OPEN}, {CLOSE}, +6, > R", 80, ["ShAFf", "R"]),
        (f"{OPEN}, > FA, +100, < FA", 80, ["ShAFf"]),
        (f"{OPEN}, > FA, > R, +12, > R", 80, ["ShAFR", "R"]),
    ],
    ids=range(12),
)
def test_timeouts_and_reuse(script, port, histories):
    assert described(talk(script, (40000, port)), ["history"]) == [(h,) for h in histories]


def test_ssh_on_any_port_may_pause_for_an_hour():
    packets = talk(f"{OPEN}, +1000, < A")
    packets.insert(3, (0.01, tcp("PA", 1001, 2**32 - 49, b"SSH-2.0-x", (40000, 9999))))
    assert described(packets, ["history"]) == [("ShADa",)]


def test_the_last_acknowledgement_adds_no_time():
    assert described(talk(f"{OPEN}, > FA, < FA, +1, > A"), ["duration", "src_packets"]) == [
        (0.004, 4)
    ]


def test_a_close_waits_for_missing_data():
    script = f"{OPEN}, < FA at=11, > FA ack=1, +20, < PA 10 at=1, > A"
    assert described(talk(script)) == [("SF", "ShAfFdt", 0, 10)]


@pytest.mark.parametrize("seed", range(10))
def test_disorder_is_never_a_gap(seed):
    places = random.Random(seed).sample(range(1, 400, 10), 40)
    script = ", ".join([OPEN, *(f"< PA 10 at={at}" for at in places), "> A"])
    ((history, size),) = described(talk(script), ["history", "dst_bytes"])
    assert "g" not in history
    assert size == 400


@pytest.mark.parametrize(
    ("script", "history", "skipped"),
    [
        (f"{OPEN}, > R wrong, > PA 11", "ShACD", 1),
        (f"{OPEN}, > PA 11 offloaded", "ShAD", 0),
        ("> S wrong, < SA wrong, > PA 11 wrong", "ShD", 0),  # as after anonymising
    ],
)
def test_a_wrong_checksum_counts_only_from_a_sender_of_right_ones(script, history, skipped):
    flows, tally = metered(pcap(talk(script)))
    assert flows.select("state", "history").rows() == [("S1", history)]
    assert tally.skipped[PHRASES[CORRUPT]] == skipped


def test_history_stops_at_its_limit():
    script = ", ".join([OPEN, *(f"> R at={at}" for at in range(1, 200))])
    assert described(talk(script), ["history"]) == [("ShA".ljust(MAX_HISTORY, "R"),)]
