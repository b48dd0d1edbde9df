"""The combined IoT-23 table of Elkhadir and Achkari Begdouri (2025)."""

import polars as pl

COUNTS = [
    "duration",
    "orig_bytes",
    "resp_bytes",
    "missed_bytes",
    "orig_pkts",
    "orig_ip_bytes",
    "resp_pkts",
    "resp_ip_bytes",
]
CLASSES = ["benign", "malicious"]


def classes_of(labels: pl.Series) -> pl.Series:
    """The table names each kind of attack, and spells some normal rows `-   benign   -`."""
    benign = labels.str.contains(r"(?i)\b(benign|normal)\b|^0$")
    return benign.replace_strict({True: CLASSES[0], False: CLASSES[1]}, return_dtype=pl.String)
