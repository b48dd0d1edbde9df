"""An incident in the shapes that other tools ingest: Suricata's EVE alert and Elastic's ECS.

Both describe one flow, so the incident's first sample stands for it. What neither format has a
field for goes under `flowjury`.
"""

import zlib
from datetime import timedelta
from typing import Any

from flowjury.core.schema import PROTOCOLS, UNKNOWN_PROTOCOL, real_port
from flowjury.detection.incident import Incident

ECS_VERSION = "9.4.0"
# Signature ids from 1,000,000 to 1,999,999 are set aside for a site's own rules.
LOCAL_SIGNATURES = range(1_000_000, 2_000_000)

_EVE_SEVERITY = {"high": 1, "medium": 2, "low": 3}
_EVE_SEVERITY_NAME = {"high": "Major", "medium": "Minor", "low": "Informational"}
_ECS_SEVERITY = {"high": 73, "medium": 47, "low": 21}  # as Elastic Security's own rules use
_OWN_FIELDS = ("id", "severity", "host", "flows", "score", "summary", "reasons", "peers", "samples")

Record = dict[str, Any]


def eve_alert(incident: Incident, event: str | None = None) -> Record:
    plain = incident.to_dict()
    flow = _first_flow(incident)
    proto = None if flow["proto"] == UNKNOWN_PROTOCOL else flow["proto"]
    own = (*_OWN_FIELDS, "kind", "direction", "first_seen", "last_seen")
    return _without_gaps(
        {
            "timestamp": f"{incident.last_seen:%Y-%m-%dT%H:%M:%S.%f%z}",
            "event_type": "alert",
            "src_ip": flow["src_ip"],
            "src_port": real_port(flow["src_port"], flow["proto"]),
            "dest_ip": flow["dst_ip"],
            "dest_port": real_port(flow["dst_port"], flow["proto"]),
            "proto": "IPv6-ICMP" if _is_icmp6(flow) else proto and proto.upper(),
            "icmp_type": flow["src_port"] if proto == "icmp" else None,
            "community_id": flow["community_id"],
            "alert": {
                "action": "allowed",
                "gid": 1,
                "signature_id": _signature_id(incident.kind),
                "rev": 1,
                "signature": f"FLOWJURY {incident.kind}",
                "category": "Potentially Bad Traffic",
                "severity": _EVE_SEVERITY[incident.severity],
                "metadata": {
                    "signature_severity": [_EVE_SEVERITY_NAME[incident.severity]],
                    "mitre_technique_id": incident.techniques,
                },
            },
            "flowjury": {"event": event} | {name: plain[name] for name in own},
        }
    )


def ecs_document(incident: Incident, event: str | None = None) -> Record:
    plain = incident.to_dict()
    flow = _first_flow(incident)
    proto = flow["proto"]
    number = 58 if _is_icmp6(flow) else PROTOCOLS.get(proto, proto)
    lasted = incident.last_seen - incident.first_seen
    techniques = list(dict.fromkeys(id.partition(".")[0] for id in incident.techniques))
    return _without_gaps(
        {
            "@timestamp": plain["last_seen"],
            "ecs": {"version": ECS_VERSION},
            "message": incident.summary,
            "event": {
                "kind": "alert",
                "category": ["intrusion_detection", "network"],
                "type": ["info"],
                "module": "flowjury",
                "dataset": "flowjury.incident",
                # Pipelines drop a repeated event.id, and one incident gives many events.
                "id": "/".join(
                    filter(None, [incident.id, event, incident.severity, plain["last_seen"]])
                ),
                "action": event,
                "reason": incident.summary,
                "start": plain["first_seen"],
                "end": plain["last_seen"],
                "duration": min(lasted // timedelta(microseconds=1) * 1000, 2**63 - 1),
                "severity": _ECS_SEVERITY[incident.severity],
                "risk_score": round(100 * incident.score, 1),
            },
            "observer": {"type": "ids", "product": "flowjury"},
            "rule": {"id": str(_signature_id(incident.kind)), "name": incident.kind},
            "host": {"ip": [incident.host]},
            "source": {"ip": flow["src_ip"], "port": real_port(flow["src_port"], proto)},
            "destination": {"ip": flow["dst_ip"], "port": real_port(flow["dst_port"], proto)},
            "network": {
                "transport": "ipv6-icmp" if number == 58 else proto if proto in PROTOCOLS else None,
                "iana_number": str(number) if str(number).isdecimal() else None,
                "direction": incident.direction,
                "community_id": flow["community_id"],
            },
            "related": {
                "ip": list(dict.fromkeys([incident.host, *(peer.ip for peer in incident.peers)])),
                "hosts": list(dict.fromkeys(peer.name for peer in incident.peers if peer.name)),
            },
            "threat": {
                "framework": "MITRE ATT&CK" if techniques else None,
                "technique": {
                    "id": techniques,
                    "subtechnique": {"id": [id for id in incident.techniques if "." in id]},
                },
            },
            "flowjury": {name: plain[name] for name in _OWN_FIELDS},
        }
    )


def _signature_id(kind: str) -> int:
    return LOCAL_SIGNATURES[zlib.crc32(kind.encode()) % len(LOCAL_SIGNATURES)]


def _first_flow(incident: Incident) -> Record:
    """The first sample or, without one, as much as the host and its busiest peer tell."""
    if incident.samples:
        return vars(incident.samples[0])
    peer = incident.peers[0] if incident.peers else None
    ends = (incident.host, peer and peer.ip)
    source, destination = ends[::-1] if incident.direction == "inbound" else ends
    return {
        "src_ip": source,
        "src_port": None,
        "dst_ip": destination,
        "dst_port": peer and peer.port,
        "proto": peer and peer.proto,
        "community_id": None,
    }


def _is_icmp6(flow: Record) -> bool:
    return flow["proto"] == "icmp" and ":" in flow["src_ip"]


def _without_gaps(record: Record) -> Record:
    """Both formats leave out what is unknown, where JSONL writes null."""
    inner = {k: _without_gaps(v) if isinstance(v, dict) else v for k, v in record.items()}
    return {name: value for name, value in inner.items() if value not in (None, [], {})}
