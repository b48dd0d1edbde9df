"""The report: one page of incidents that needs no network, script or other file."""

from collections import Counter
from collections.abc import Sequence
from typing import BinaryIO

from flowjury.core.wording import counted
from flowjury.detection.incident import Incident, worst_first
from flowjury.outputs import drawings, wording
from flowjury.outputs.pages import render

MOST_INCIDENTS = 1000  # drawn in full; a browser crawls beyond a few thousand

# What the macros in `incident.html` call, on this page and in the console.
HELPERS = {"wording": wording, "drawings": drawings, "counted": counted}


def write_report(incidents: Sequence[Incident], notes: list[str], stream: BinaryIO) -> None:
    """Write the page in UTF-8. `notes` is the account of the input, as `Tally.lines` gives it."""
    ranked = worst_first(incidents)
    shown, left_out = ranked[:MOST_INCIDENTS], ranked[MOST_INCIDENTS:]
    values = {
        "incidents": ranked,
        "hosts": wording.by_host(shown),
        "host_count": len({incident.host for incident in ranked}),
        "counts": Counter(incident.severity for incident in ranked),
        "span": drawings.Span.of(shown),
        "left_out": left_out,
        "notes": notes,
    }
    stream.write(render("report.html", HELPERS | values).encode())
