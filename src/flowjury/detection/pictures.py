"""The small series that shows a behaviour at a glance."""

import numpy as np

from flowjury.activity.channels import Channels
from flowjury.detection.incident import Picture
from flowjury.detection.ranking import Finding

POINTS = 120  # at most, evenly taken


def picture_of(finding: Finding, channels: Channels) -> Picture | None:
    subject = finding.behaviour.picture
    if subject == "intervals":
        gaps = channels.intervals_of(finding.ids[0])[-POINTS:].tolist()
        calls = np.arange(1, len(gaps) + 1).tolist()
        return (
            Picture("Time between calls", "points", "call", "seconds", calls, gaps)
            if gaps
            else None
        )
    if subject is None:
        return None
    first, values = (channels.values(name, finding.ids) for name in ("first", subject[:-1]))
    order = first.argsort(kind="stable")[:: -(-len(first) // POINTS)]
    shown = np.nan_to_num(values[order])
    if subject == "peers":
        ordered = np.sort(values)
        shown = ordered[np.append(True, ordered[1:] != ordered[:-1])].searchsorted(shown) + 1
    minutes = ((first[order] - first.min()) / 60e6).round(3).tolist()
    label = "port" if subject == "ports" else "address, in numerical order"
    title = f"First contact with each {label.split(',')[0]}"
    return Picture(title, "points", "minutes from the start", label, minutes, shown.tolist())
