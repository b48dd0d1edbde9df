"""The combined IoT-23 table of Elkhadir and Achkari Begdouri (2025)."""

import re

import polars as pl

from flowjury.flows.checks import each_distinct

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
_BENIGN = re.compile(r"(?i)\b(benign|normal)\b|^0$")


def classes_of(labels: pl.Series) -> pl.Series:
    """The table names each kind of attack, and spells some normal rows `-   benign   -`."""
    return each_distinct(labels, lambda label: CLASSES[not _BENIGN.search(label)])
