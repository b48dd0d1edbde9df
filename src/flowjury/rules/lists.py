"""List files: an address, network or range at the start of each line, as feeds publish them."""

import logging
import re
from pathlib import Path

import polars as pl

from flowjury.core.addresses import parse_addresses
from flowjury.core.errors import InputError
from flowjury.rules.address_set import AddressSet, EntryError

MAX_LIST_BYTES = 128 << 20  # about eight million addresses

_FIELDS = r"""^["']?(?<entry>[^\s,;|"']*)[\s,;|"']*(?<next>[^\s,;|"'/]*)"""


def read_text(path: Path, limit: int, errors: str = "strict") -> str:
    """A file's text, with every line ending made a newline."""
    try:
        with path.open(encoding="utf-8-sig", errors=errors) as file:
            text = file.read(limit + 1)
    except OSError as error:
        raise InputError(path, f"cannot read this: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(path, "this is not UTF-8 text; save it as UTF-8") from error
    if len(text) > limit:
        raise InputError(path, f"this is larger than the limit of {limit >> 20} MB")
    if "\0" in text:
        raise InputError(path, "this is not UTF-8 text; unpack it, or save it as UTF-8")
    return text


def read_list(path: Path) -> AddressSet:
    # Only comments can hold letters beyond ASCII, so their encoding does not matter.
    text = pl.Series("text", [read_text(path, MAX_LIST_BYTES, errors="replace")])
    lines = text.str.split("\n").explode(empty_as_null=True).to_frame()
    hi, lo, bare = parse_addresses(lines["text"])  # most lines of most lists need no more work
    rest = _fields(lines.with_row_index("line", offset=1).filter(~bare))
    if rest.height and rest.height + bare.sum() > 1:
        line, entry, _ = rest.row(0)
        if not bare[:line].any() and re.fullmatch(r"[A-Za-z_]\w*", entry):
            rest = rest[1:]  # the names of the columns
    crowded = rest.filter(parse_addresses(rest["next"])[2])
    if crowded.height:
        cause = "two addresses on one line; give each its own line, or write a range as first-last"
        raise InputError(path, cause, crowded["line"][0])
    try:
        found = AddressSet.parse(rest["entry"], strict=False).plus(hi[bare], lo[bare])
    except EntryError as error:
        cause = f"{error} (a line starts with its address, or with # if it is a comment)"
        raise InputError(path, cause, rest["line"][error.index]) from error
    if not found:
        logging.getLogger(__name__).warning("%s lists no addresses.", path)
    return found


def _fields(lines: pl.DataFrame) -> pl.DataFrame:
    """The first two fields of each line that holds more than a comment."""
    text = (
        pl.col("text")
        .str.replace(r"(#|//).*|^\s*;.*", "")
        .str.replace_all("[.]", ".", literal=True)  # as reports print addresses
        .str.replace(r"\s+-\s+([0-9a-fA-F:]+[.:])", "-$1")
        .str.strip_chars(" \t\xa0\ufeff\x1a,;|")
    )
    return (
        lines.with_columns(text)
        .filter(pl.col("text").str.contains("[^,;|\"']"))
        .select("line", pl.col("text").str.extract_groups(_FIELDS).struct.unnest())
        .with_columns(pl.col("entry").str.replace(r"^([0-9.]+\.[0-9]+):[0-9]+$", "$1"))  # a port
    )
