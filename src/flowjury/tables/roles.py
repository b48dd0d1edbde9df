"""Which columns would give the answer away, or tell rows apart, and so are no features."""

import re

import polars as pl

from flowjury.flows.format import plain_name

# Names are compared in lower case, without spaces or punctuation. Each list is in order of choice.
LABELS = ("label", "labels", "class", "target", "outcome", "isattack", "malicious", "binarylabel")
DETAILS = (
    "attack", "attackcat", "attacktype", "attackcategory", "attackclass", "attackname",
    "attacklabel", "xattack", "detailedlabel", "labeldetail", "classlabel", "sublabel",
)  # fmt: skip
# Bot-IoT and TON_IoT name the attack so. Where they hold numbers they may be anything else.
DETAILS_IF_TEXT = ("category", "subcategory", "type")

ANOTHER_LABEL = "another label"
ROW_ID = "a row id"
ADDRESS = "an address"
SOURCE_PORT = "a source port"
TIME = "a time"
ORIGIN = "names the row's origin"
IDENTIFYING = (ROW_ID, ADDRESS, SOURCE_PORT, TIME)

_ENDS = "s|d|src|dst|source|destination|dest"
_BY_NAME = {
    ANOTHER_LABEL: "|".join((*LABELS, *DETAILS, r"label\d+", "difficulty(level)?")),
    ROW_ID: r"(row|flow|record|community|pkseq|u|uu)?id|index(level\d)?|row|unnamed\d+",
    ADDRESS: rf"(ipv[46])?({_ENDS})(ip|addr|address|ipaddr|ipaddress|mac)|id(orig|resp)h|ip",
    SOURCE_PORT: r"(l4)?(s|src|source)port|idorigp",
    TIME: r"ts|date|datetime|(s|l|start|end|last|frame)?time(stamp)?|flow(start|end)milliseconds",
    ORIGIN: r"dataset|capture|scenario|filename|sourcefile",
}
_ADDRESS = r"^(\d{1,3}\.){3}\d{1,3}$|^[0-9a-fA-F]*(::|(:[0-9a-fA-F]+){4})[0-9a-fA-F:.]*$"
_TIME = r"^\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}([ T]|$)"
_SAMPLE = 1_000
_ENOUGH_ROWS = 50  # in fewer, a feature may count up or never repeat by chance


def reason_by_name(name: str) -> str | None:
    plain = plain_name(name)
    return next((why for why, names in _BY_NAME.items() if re.fullmatch(names, plain)), None)


def is_named_apart(name: str) -> bool:
    """Whether the name alone says that a column is to be kept as it is written."""
    return reason_by_name(name) is not None


def reason_by_content(name: str, column: pl.Series) -> str | None:
    """Why a column of an unknown name is no feature, if it is none."""
    values = column.drop_nulls()
    if values.is_empty():
        return None
    if column.dtype == pl.Float64:
        counts_up = len(values) >= _ENOUGH_ROWS and (values.head(_ENOUGH_ROWS).diff() == 1).all()
        return ROW_ID if counts_up and values.n_unique() == len(values) else None
    if plain_name(name) in DETAILS_IF_TEXT:
        return ANOTHER_LABEL
    sample = values.gather_every(len(values) // _SAMPLE + 1)
    for why, pattern in {ADDRESS: _ADDRESS, TIME: _TIME}.items():
        if 2 * sample.str.contains(pattern).sum() > len(sample):
            return why
    return ROW_ID if _ENOUGH_ROWS <= len(sample) == sample.n_unique() else None
