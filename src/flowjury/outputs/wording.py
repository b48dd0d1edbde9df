"""The parts of an incident in words, and the order of hosts, for the table and the pages."""

from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime

from flowjury.core.schema import real_port
from flowjury.core.wording import duration, number, size
from flowjury.detection.incident import SEVERITIES, Incident, Peer, Reason, worst_first


def by_host(incidents: Iterable[Incident]) -> dict[str, list[Incident]]:
    """Hosts in the order of their worst incidents, each with its own from worst to least."""
    hosts: dict[str, list[Incident]] = {}
    for incident in worst_first(incidents):
        hosts.setdefault(incident.host, []).append(incident)
    return hosts


def severities(incidents: Iterable[Incident]) -> str:
    """Such as "2 high, 1 low"."""
    counts = Counter(incident.severity for incident in incidents)
    return ", ".join(f"{counts[name]:,} {name}" for name in SEVERITIES[::-1] if counts[name])


def amount(value: float, unit: str) -> str:
    if unit == "s":
        return duration(value)
    if unit == "bytes":
        return size(value)
    return f"{number(value)}{' ' * (unit not in ('', '%'))}{unit}"


def moment(time: datetime | float) -> str:
    """In UTC, to the second."""
    if not isinstance(time, datetime):
        time = datetime.fromtimestamp(time, UTC)
    return f"{time:%Y-%m-%d %H:%M:%S}"


def period(first: datetime, last: datetime) -> str:
    start, end = f"{first:%Y-%m-%d %H:%M}", f"{last:%Y-%m-%d %H:%M}"
    if start == end:
        return f"{start} UTC"
    return f"{start} to {end[-5:] if first.date() == last.date() else end} UTC"


def endpoint(ip: str, port: int | None, proto: str) -> str:
    if real_port(port, proto) is None:
        return ip
    return f"[{ip}]:{port}" if ":" in ip else f"{ip}:{port}"


def service(peer: Peer) -> str:
    """The port is the responder's, which for an inbound incident is not the peer."""
    return peer.proto if real_port(peer.port, peer.proto) is None else f"{peer.port}/{peer.proto}"


def peer_text(peer: Peer) -> str:
    return f"{peer.ip}{f' ({peer.name})' if peer.name else ''} on {service(peer)}"


def reason_text(reason: Reason) -> str:
    usual = f" (usual: {reason.usual})" if reason.usual else ""
    return f"{reason.what}: {amount(reason.value, reason.unit)}{usual}"
