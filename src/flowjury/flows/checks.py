"""What holds for every batch, whichever format it came from."""

import unicodedata
from collections.abc import Callable, Collection

import numpy as np
import polars as pl

from flowjury.core.addresses import address_text, parse_addresses
from flowjury.core.schema import BATCH, NO_LABELS, PROTOCOLS, UNKNOWN_PROTOCOL
from flowjury.core.strings import text_codes
from flowjury.flows.cells import finite, nulls
from flowjury.flows.format import Kind
from flowjury.flows.ledger import Ledger

_PROTOCOL_NAMES = {
    **{name: name for name in PROTOCOLS},
    **{str(number): name for name, number in PROTOCOLS.items()},
    **dict.fromkeys(["58", "icmp6", "icmpv6", "ipv6-icmp"], "icmp"),
    **dict.fromkeys(["rtp", "rtcp", "udt"], "udp"),  # Argus names these by their payload
    "hopopt": "0",
    "ipip": "4",
    "ipv6": "41",
    "ipv6-frag": "44",
    "rsvp": "46",
    "eigrp": "88",
    "ospf": "89",
    "pim": "103",
    "vrrp": "112",
    "l2tp": "115",
}
_AMOUNTS = [name for name, kind in BATCH.items() if kind in (pl.Int64, pl.Float64)]
_COMMON_LABELS = ("benign", "malicious", "normal")
# Capitals, a leading zero, or zero groups that "::" should stand for.
_ODD_IPV6 = r"[A-F]|(^|:)0[0-9a-f]|(^|:)0:0(:|$)|::0|:0::|^::ffff:"


def checked(frame: pl.DataFrame, ledger: Ledger, columns: Collection[str] = BATCH) -> pl.DataFrame:
    """Drop the rows that are no flow, add the addresses' numbers, and use one vocabulary."""
    if frame["ts"].has_nulls():
        frame = ledger.drop(frame, frame["ts"].is_null(), "row without a time")
    for side in ("src", "dst"):
        frame = with_addresses(frame, side, ledger, spelt=f"{side}_ip" in columns)
    given = {column.name for column in frame if column.count()}
    for name in filter(given.__contains__, _AMOUNTS):
        if frame[name].dtype.is_float():
            frame = _with(frame, finite(frame[name]))
        if (frame[name].min() or 0) < 0:  # type: ignore[operator]
            frame = ledger.drop(frame, frame[name] < 0, "negative count or duration")
    if text_codes(frame["proto"], tuple(PROTOCOLS)).min(initial=0) < 0:
        frame = _with(frame, protocol_names(frame["proto"]))
    for name in given & {"service", "history"}:
        if (empty := frame[name] == "(empty)").any():
            frame = _with(frame, frame[name].set(empty, None))
    for name in given & _LABELS.keys():
        frame = _with(frame, each_distinct(frame[name], _LABELS[name]))
    return frame


def as_batch(frame: pl.DataFrame, columns: Collection[str]) -> pl.DataFrame:
    """Those columns of BATCH, in its order. What the source does not give is null."""
    given = frame.to_dict()
    return pl.DataFrame(
        {n: given[n] if n in given else nulls(BATCH[n], len(frame)) for n in BATCH if n in columns}
    )


def _with(frame: pl.DataFrame, *columns: pl.Series) -> pl.DataFrame:
    """`with_columns` for ready columns, without the cost of planning a query."""
    frame = frame.clone()
    for column in columns:
        if column.name in frame:
            frame.replace_column(frame.get_column_index(column.name), column)
        else:
            frame.hstack([column], in_place=True)
    return frame


def each_distinct(
    texts: pl.Series, change: Callable[[str], object], kind: Kind = pl.String
) -> pl.Series:
    """Change a column of few distinct values, asking once for each."""
    if not texts.count():
        return nulls(kind, len(texts)).alias(texts.name)
    old = texts.unique().drop_nulls()
    new = pl.Series(texts.name, list(map(change, old)), kind)
    return texts if new.equals(old) else new.gather(texts.cast(pl.Enum(old)).to_physical())


def protocol_names(proto: pl.Series) -> pl.Series:
    return each_distinct(proto, _protocol).fill_null(UNKNOWN_PROTOCOL)


def _protocol(text: str) -> str | None:
    text = text.strip().lower().removesuffix(".0").rstrip(".")
    if text.isascii() and text.isdigit() and len(text) <= 3 and int(text) < 256:
        return _PROTOCOL_NAMES.get(str(int(text)), str(int(text)))
    return _PROTOCOL_NAMES.get(text)


def _label(text: str) -> str | None:
    text = _tidy(text)
    if text.lower() in NO_LABELS:
        return None
    return text.lower() if text.lower() in _COMMON_LABELS else text


def _detail(text: str) -> str | None:
    text = _tidy(text)
    return None if text in ("", "-", "(empty)") else text


def _tidy(text: str) -> str:
    """One spelling for labels that look alike."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\0", "").split())


_LABELS = {"label": _label, "label_detail": _detail}


def with_addresses(
    frame: pl.DataFrame, side: str, ledger: Ledger, spelt: bool = True
) -> pl.DataFrame:
    """Add the halves of one side's address, and drop the rows where it is none.

    The text is put in its standard spelling only if it is to be `spelt`.
    """
    text = frame[f"{side}_ip"]
    hi, lo, valid = parse_addresses(text)
    if not valid.all():
        text = text.str.strip_chars().str.replace(r"^\[(.*)\]$|%.*$", "$1")
        hi, lo, valid = parse_addresses(text)
    if spelt and len(six := np.flatnonzero(hi)):
        # One host has one spelling: Suricata, for one, writes every zero.
        given = text.gather(six)
        distinct = given.arg_unique()
        odd = six[
            distinct.filter(given.gather(distinct).str.contains(_ODD_IPV6)).to_numpy()
        ].tolist()
        if odd:
            text = text.replace(
                {text[row]: address_text(int(hi[row]), int(lo[row])) for row in odd}
            )
    frame = _with(frame, text, pl.Series(f"{side}_hi", hi), pl.Series(f"{side}_lo", lo))
    return frame if valid.all() else ledger.drop(frame, pl.Series(~valid), "unreadable address")
