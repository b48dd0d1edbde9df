"""Incidents for the tests of everything that stores or shows them."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from flowjury.detection.incident import Incident, Peer, Picture, Reason, Sample, worst_first
from flowjury.rules.render import allow_rule
from flowjury.store.incidents import INCIDENTS, from_body

START = datetime(2026, 3, 2, 9, 30, tzinfo=UTC)
HOUR = timedelta(hours=1)
COMMUNITY_ID = "1:LQU9qZlK+B5F3KDmev6m5PMibrg="
HOSTILE = (
    "=1+1\"'></td></title></textarea></pre></svg><img src=x onerror=window.ran=1>"
    "<script>window.ran=1</script>{{7*7}}\x1b[2J\x9b\u202e\r\nforged"
)


def incident(name="a", **changes):
    host = changes.get("host", "10.0.0.5")
    usual = Incident(
        id=name,
        kind="beacon",
        severity="high",
        host=host,
        direction="outbound",
        first_seen=START,
        last_seen=START + 3 * HOUR,
        flows=1200,
        score=0.9,
        summary=f"{host} called 203.0.113.9 on 443/tcp every 9 s.",
        reasons=[Reason("calls on schedule", 98.26, "%", "under 50%")],
        peers=[Peer("203.0.113.9", 443, "tcp", 1200, "updates.example")],
        samples=[Sample(START, "C1", host, 50123, "203.0.113.9", 443, "tcp", COMMUNITY_ID)],
        techniques=["T1071.001"],
        votes={"forest": 0.97, "neighbours": 0.8},
        filter=f"ip.addr == {host} && tcp.port == 443",
        search="grep -F 203.0.113.9 conn.log",
        mute=allow_rule(host=host, peer="203.0.113.9", port=443, reason="say why"),
        timeline=[(int(START.timestamp()) - 1800 + 3600 * hour, 300) for hour in range(4)],
        picture=Picture("Gaps between calls", "bars", "seconds", "calls", [8, 9, 10], [5, 90, 4]),
    )
    return replace(usual, **changes)


def hostile():
    """Hostile text in every field that traffic, a rules file or a model can fill."""
    return incident(
        "hostile",
        summary=HOSTILE,
        reasons=[Reason(HOSTILE, 1, HOSTILE, HOSTILE)],
        peers=[Peer("203.0.113.9", 443, "tcp", 1, HOSTILE)],
        samples=[Sample(START, HOSTILE, "10.0.0.5", 1, "203.0.113.9", 443, "tcp", None)],
        techniques=[HOSTILE],
        votes={HOSTILE: 1.0},
        filter=HOSTILE,
        search=HOSTILE,
        mute=allow_rule(host="10.0.0.5", reason=HOSTILE),
        picture=Picture(HOSTILE, "points", HOSTILE, HOSTILE, [1, 2], [1, 2]),
    )


def read_incidents(store):
    """Every stored incident that is not withdrawn."""
    with store.snapshot(INCIDENTS) as db:
        rows = db.execute(
            "SELECT body FROM incidents JOIN bodies USING (number) WHERE status != 'withdrawn'"
        )
        return worst_first(from_body(body) for (body,) in rows)


def crowd(count, hosts):
    """Mostly low incidents, spread over many hosts."""
    for n in range(count):
        host = n % hosts
        yield incident(
            f"{n:012x}",
            host=f"10.{host >> 16}.{host >> 8 & 255}.{host & 255}",
            kind=("beacon", "horizontal-scan", "flood", "retries", "upload")[n // 7 % 5],
            severity="high" if n % 47 == 0 else "medium" if n % 7 == 0 else "low",
            score=n * 7919 % 1000 / 1000,
        )
