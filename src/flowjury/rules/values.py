"""The values that rules hold. Each parser raises ValueError with a cause that the user can fix."""

import math
import re
from collections.abc import Collection
from datetime import UTC, date, datetime, time
from typing import Any

import polars as pl

from flowjury.core.schema import NO_LABELS, PROTOCOLS, UNKNOWN_PROTOCOL
from flowjury.rules.address_set import AddressSet
from flowjury.rules.document import unknown

_PROTOCOL_NAMES = {str(number): name for name, number in PROTOCOLS.items()} | {"58": "icmp"}


def text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("give some text, in quotes")
    return value.strip()


def texts(value: Any) -> list[str]:
    return [text(item) for item in _several(value)]


def addresses(value: Any) -> AddressSet:
    return AddressSet.parse(pl.Series(texts(value)).str.replace(r"\s*-\s*", "-"))


def names(value: Any) -> tuple[str, ...]:
    found = tuple(name.lower().removesuffix(".") for name in texts(value))
    for name in found:
        if not re.fullmatch(r"(\*\.)?[\w-]+(\.[\w-]+)*", name, re.ASCII):
            raise ValueError(
                f"{name[:80]!r} is not like www.example.org or *.example.org "
                "(write an international name in its xn-- form)"
            )
    return found


def ports(value: Any) -> tuple[tuple[int, int], ...]:
    spans = []
    for item in _several(value):
        span = re.fullmatch(r"\s*([0-9]{1,5})(?:\s*-\s*([0-9]{1,5}))?\s*", str(item))
        if not span or not int(span[1]) <= int(span[2] or span[1]) <= 65535:
            raise ValueError(
                f'{str(item)[:80]!r} is not a port from 0 to 65535 or a range like "8000-8099"'
            )
        spans.append((int(span[1]), int(span[2] or span[1])))
    return tuple(spans)


def protos(value: Any) -> tuple[str, ...]:
    found = [str(item).strip().lower() for item in _several(value)]
    for proto in found:
        if proto not in (*PROTOCOLS, UNKNOWN_PROTOCOL, *map(str, range(256))):
            raise ValueError(unknown("protocol", proto, PROTOCOLS))
    return tuple(_PROTOCOL_NAMES.get(proto, proto) for proto in found)


def kinds(known: Collection[str] | None, value: Any) -> frozenset[str]:
    found = [kind.lower() for kind in texts(value)]
    for kind in found:
        if known is not None and kind not in known:
            raise ValueError(unknown("kind", kind, known))
    return frozenset(found)


def label(value: Any) -> str:
    if text(value).lower() in NO_LABELS:
        raise ValueError(f"{value!r} means that a flow has no label; choose another word")
    return text(value)


def number(value: Any) -> float:
    if type(value) not in (int, float) or not 0 <= value < math.ldexp(1, 63):
        raise ValueError("give a number, 0 or more, without quotes")
    return value


def share(value: Any) -> float:
    if number(value) > 1:
        raise ValueError("give a share from 0 to 1, such as 0.85 for 85%")
    return value


def start(value: Any) -> datetime:
    return _moment(value, time.min)


def end(value: Any) -> datetime:
    """A bare date stands for the whole of that day."""
    return _moment(value, time.max)


def _moment(value: Any, time_of_day: time) -> datetime:
    try:
        if isinstance(value, str):
            parse = date.fromisoformat if len(value.strip()) <= 10 else datetime.fromisoformat
            value = parse(value.strip())
        if not isinstance(value, datetime):
            value = datetime.combine(value, time_of_day)
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)
    except (ValueError, TypeError, OverflowError) as error:
        raise ValueError(
            f"{str(value)[:80]!r} is not like 2027-03-31 or 2027-03-31T18:00:00Z"
        ) from error


def _several(value: Any) -> list[Any]:
    if value == []:
        raise ValueError("the list is empty, so the rule would match nothing")
    return value if isinstance(value, list) else [value]
