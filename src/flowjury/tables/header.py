"""Finding a text table's column names."""

import re
from collections import Counter
from typing import NamedTuple

from flowjury.core.errors import InputError
from flowjury.flows.format import plain_name
from flowjury.flows.layout import MAX_COLUMNS, split_header
from flowjury.tables import nslkdd

_SAMPLE_LINES = 100  # the rows must fill over half of these
_NUMBER = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"""@attribute\s+(?:'([^']*)'|"([^"]*)"|(\S+))""", re.IGNORECASE)

# UNSW-NB15's four full files have no header. These are the names in its list of features.
_UNSW_NB15 = """
    srcip sport dstip dsport proto state dur sbytes dbytes sttl dttl sloss dloss service sload dload
    spkts dpkts swin dwin stcpb dtcpb smeansz dmeansz trans_depth res_bdy_len sjit djit stime ltime
    sintpkt dintpkt tcprtt synack ackdat is_sm_ips_ports ct_state_ttl ct_flw_http_mthd is_ftp_login
    ct_ftp_cmd ct_srv_src ct_srv_dst ct_dst_ltm ct_src_ltm ct_src_dport_ltm ct_dst_sport_ltm
    ct_dst_src_ltm attack_cat label
""".split()  # noqa: SIM905


class Header(NamedTuple):
    names: list[str]
    separator: str
    start: int  # how many lines come before the rows
    form: str = "CSV"  # or ARFF or Zeek


def find_header(name: str, lines: list[str]) -> Header:
    """Read the header from a file's first lines. Titles and comments may stand above it."""
    for number, line in enumerate(lines):
        if line.startswith("#fields\t"):
            return _checked(name, Header(line.split("\t")[1:], "\t", number + 1, "Zeek"))
        if line.strip().lower() == "@data":
            found = filter(None, (_ATTRIBUTE.match(above.strip()) for above in lines[:number]))
            names = ["".join(each.groups("")) for each in found]
            if any(row.lstrip().startswith("{") for row in lines[number:][:_SAMPLE_LINES]):
                raise InputError(name, "this is sparse ARFF; save it with every value written out")
            return _checked(name, Header(names, ",", number + 1, "ARFF"))
    written = [number for number, line in enumerate(lines) if line.strip()][:_SAMPLE_LINES]
    rows = {number: split_header(lines[number]) for number in written}
    if not rows:
        raise InputError(name, "the file is empty")
    if lines[min(rows)].lstrip().startswith(("{", "[", "<", "@")):
        raise InputError(name, "this is no table: give CSV, Parquet, or ARFF with its @data line")
    filled = {number: sum(map(bool, cells)) for number, (_, cells) in rows.items()}
    separator = Counter(separator for separator, _ in rows.values()).most_common(1)[0][0]
    widths = sorted(filled[number] for number, row in rows.items() if row[0] == separator)
    usual = widths[len(widths) // 2]
    number = next(n for n, row in rows.items() if row[0] == separator and filled[n] >= usual * 0.6)
    cells = [cell.strip() for cell in rows[number][1]]
    header = _checked(name, Header(cells, separator, number + 1))
    numbers = [cell for cell in cells if _NUMBER.fullmatch(cell)]
    # pandas numbers unnamed columns from 0, and some people from 1.
    counted = len(numbers) > 2 and any(
        numbers == [str(first + n) for n in range(len(numbers))] for first in (0, 1)
    )
    if counted or 2 * len(numbers) < filled[number] - 1:
        return header
    while not cells[-1]:
        cells.pop()
    second = {row[1].strip().lower() for _, row in rows.values() if len(row) > 1}
    if len(cells) in (41, 42, 43) and second & {"tcp", "udp", "icmp"}:
        return Header(nslkdd.COLUMNS[: len(cells)], separator, number)
    if len(cells) == len(_UNSW_NB15) and cells[0].count(".") == 3:
        return Header(_UNSW_NB15, separator, number)
    raise InputError(name, "the rows have no header; add a line that names the columns", number + 1)


def _checked(name: str, header: Header) -> Header:
    if len(header.names) > MAX_COLUMNS:
        raise InputError(name, f"more than {MAX_COLUMNS:,} columns", header.start)
    if sum(bool(each.strip()) for each in header.names) < 2:
        raise InputError(name, "a table needs two named columns or more", header.start)
    return header


def tidy_names(names: list[str]) -> list[str]:
    """Trimmed, different names, with blank and repeated ones named as pandas would."""
    tidy: dict[str, None] = {}
    for place, name in enumerate(names):
        # Polars takes a name between ^ and $ for a pattern.
        name = base = re.sub(r"^\^+(?=.*\$$)", "", name.strip()) or f"Unnamed: {place}"
        copies = 0
        while name in tidy:
            copies += 1
            name = f"{base}.{copies}"
        tidy[name] = None
    known = {plain_name(name): name for name in nslkdd.FEATURES}
    plain = [plain_name(name) for name in tidy]
    if all(plain.count(name) == 1 for name in known):  # one model then serves every NSL-KDD copy
        return [known.get(plain_name(name), name) for name in tidy]
    return list(tidy)
