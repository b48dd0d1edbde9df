"""Knowing a format by its header line, or by one JSON record."""

import csv
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from flowjury.flows.format import Format
from flowjury.flows.formats import FORMATS
from flowjury.flows.lines import decode

MAX_COLUMNS = 2000
SEPARATORS = "\t,;| "
Formats = tuple[Format, ...]
FLOW_FORMATS = tuple(FORMATS.values())


@dataclass(frozen=True)
class Layout:
    """How to read the lines that follow. Lines of equal layouts can be parsed together."""

    format: str
    separator: str | None = None  # None for JSON lines
    columns: tuple[str, ...] = ()
    zeek: bool = False  # under a #fields line: no quoting, and `unset` is as the log declares it
    unset: str = "-"
    envelope: str | None = None  # the JSON key that holds the record
    prefixed: bool = False  # text comes before the JSON, as syslog puts it

    @property
    def title(self) -> str:
        return (
            f"{self.format} JSON" if self.format == "Zeek" and not self.separator else self.format
        )


def choose(names: Sequence[str], formats: Formats = FLOW_FORMATS) -> Format | None:
    """The format that has these column names."""
    for each in formats:
        found = each.locate(names)
        if each.recognises(found, len(names) - len(found)):
            return each
    return None


def split_header(text: str) -> tuple[str, list[str]]:
    """A line's separator and cells. Spaces separate only where nothing else does."""
    separator = max(SEPARATORS[:-1], key=text.count)
    if separator not in text:
        return " ", text.split()
    try:
        return separator, next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return separator, text.split(separator)


def json_record(text: str) -> dict[str, Any] | None:
    """The object that a line holds, after any prefix."""
    try:
        return json.loads(text[text.index("{") :])
    except (ValueError, RecursionError):
        return None


@lru_cache(maxsize=64)  # thousands of rotated logs have one header
def recognise(line: bytes, formats: Formats) -> tuple[Layout, bool] | None:
    """The layout that a line announces, and whether the line is itself a row."""
    text = decode(line).strip("\r\n\0\ufeff")
    if (record := json_record(text)) is not None:
        inner = [(key, value) for key, value in record.items() if isinstance(value, dict)]
        for envelope, content in [(None, record), *inner]:
            if found := choose(list(_keys(content)), formats):
                prefixed = not text.lstrip().startswith("{")
                return Layout(found.name, envelope=envelope, prefixed=prefixed), True
        return None
    implied = [
        each.headerless[1]
        for each in formats
        if each.headerless and re.match(each.headerless[0], line)
    ]
    separator, names = split_header(implied[0] if implied else text)
    zeek = text.startswith("#fields")
    if names[:1] == ["#fields"]:
        names = names[1:]
    if len(names) <= MAX_COLUMNS and (found := choose(names, formats)):
        return Layout(found.name, separator, tuple(names), zeek), bool(implied)
    return None


def _keys(record: dict[str, Any]) -> Iterator[str]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from (f"{key}.{inner}" for inner in value)
        else:
            yield key
