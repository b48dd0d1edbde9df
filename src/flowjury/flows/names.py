"""Names for addresses, from the dns.log and ssl.log that lie beside a conn.log."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import polars as pl

from flowjury.core.errors import InputError
from flowjury.core.tally import Tally
from flowjury.flows.checks import with_addresses
from flowjury.flows.chunker import Chunk, Chunker
from flowjury.flows.errors import NotFlowsError
from flowjury.flows.format import Format
from flowjury.flows.ledger import ROW, Ledger
from flowjury.flows.opening import BLOCK_BYTES, as_utf8
from flowjury.flows.parser import parse_fields
from flowjury.flows.sources import Inputs, Source, each_input, is_url, list_sources, local_path

MAX_PAIRS = 2_000_000  # of address and name; past this the least often seen are forgotten
_LOG = re.compile(r"(?<![a-z])(conn|dns|ssl)(?=[._-]|$)")
_HOST_NAME = r"^[a-z0-9_*][a-z0-9_.-]{0,252}$"
PAIRS = pl.Schema({"ip": pl.String, "name": pl.String, "seen": pl.Int64})


def _answers(frame: pl.DataFrame, _: Ledger) -> pl.DataFrame:
    """Each address under the name that was asked for, not the aliases that led to it."""
    counted = frame.group_by("name", "ip").agg(seen=pl.len())
    answers = pl.col("ip").str.replace_all(r'[\[\]" ]', "").str.split(",")
    return counted.with_columns(answers).explode("ip")


def _servers(frame: pl.DataFrame, _: Ledger) -> pl.DataFrame:
    return frame.group_by("name", "ip").agg(seen=pl.len())


NAME_FORMATS = {
    kind: Format(
        kind,
        fields={"name": (pl.String, [name]), "ip": (pl.String, [ip]), "uid": (pl.String, ["uid"])},
        translate=translate,
        # JSON leaves unset fields out, so the file's name says which log it is.
        recognises=lambda found, _: bool(found),
        needs=(),
    )
    for kind, name, ip, translate in (
        ("dns", "query", "answers", _answers),
        ("ssl", "server_name", "id.resp_h", _servers),
    )
}


def read_names(inputs: Inputs, tally: Tally) -> pl.DataFrame:
    """`ip` and `name`, one row an address, with the name most often seen for it.

    Names are never required: with no such logs the frame is empty, and a fault in one is a note.
    """
    pairs, account, files = PAIRS.to_frame(), Tally(), 0
    for kind, sources in _find_logs(inputs).items():
        files += len(sources)
        for chunks in _gathered(sources, NAME_FORMATS[kind], account, tally):
            pairs = pl.concat([pairs, pairs_of(chunks, kind, account)])
            if len(pairs) > 2 * MAX_PAIRS:
                pairs = _summed(pairs).head(MAX_PAIRS)
    names = best_names(pairs)
    if files:
        skipped = f", skipping {account.skipped.total():,} rows" if account.skipped else ""
        tally.note(f"Named {len(names):,} addresses from {files:,} DNS and TLS logs{skipped}.")
    return names


def pairs_of(chunks: Sequence[Chunk], kind: str, tally: Tally) -> pl.DataFrame:
    """How often each address goes by each name, in chunks of one layout."""
    frame, ledger = parse_fields(chunks, NAME_FORMATS[kind], (), tally)
    if "ip" not in frame or "name" not in frame:
        return PAIRS.to_frame()
    return _checked(NAME_FORMATS[kind].translate(frame.drop_nulls(), ledger))


def best_names(pairs: pl.DataFrame) -> pl.DataFrame:
    return _summed(pairs).unique("ip", keep="first").sort("ip").select("ip", "name")


def _checked(found: pl.DataFrame) -> pl.DataFrame:
    found = found.with_columns(
        pl.col("name").str.to_lowercase().str.strip_suffix("."), dst_ip="ip"
    ).filter(pl.col("name").str.contains(_HOST_NAME), pl.col("ip").str.contains(r"^[\da-fA-F:.]+$"))
    found = with_addresses(found.with_row_index(ROW), "dst", Ledger(Tally(), str))
    # A blocklist answers with these, for every name that it blocks.
    found = found.filter(~pl.col("dst_ip").is_in(["0.0.0.0", "::", "127.0.0.1", "::1"]))
    return found.select(ip="dst_ip", name="name", seen="seen").cast(PAIRS)


def _summed(pairs: pl.DataFrame) -> pl.DataFrame:
    return pairs.group_by("ip", "name").sum().sort("seen", "name", descending=[True, False])


def _find_logs(inputs: Inputs) -> dict[str, list[Source]]:
    """Those in a folder that was named, and those named like a conn.log that was."""
    paths: list[Path] = []
    remote: list[Source] = []
    stems: dict[Path, set[tuple[str, ...]]] = {}
    for given in each_input(inputs):
        if is_url(given):
            remote += list_sources(given, Tally(), copies=True)
        elif isinstance(given, str | os.PathLike) and given != "-":
            path = local_path(given)
            if path.is_dir():
                with suppress(InputError):
                    found = list_sources(path, Tally(), copies=True)
                    paths += [source.path for source in found if source.path]
            elif log_kind(path):
                stems.setdefault(path.parent, set()).add(_stem(path))
    for folder, wanted in stems.items():
        with suppress(OSError):
            paths += sorted(path for path in folder.iterdir() if _stem(path) in wanted)
    logs = {
        kind: [path for path in paths if log_kind(path) == kind and path.is_file()]
        + [source for source in remote if log_kind(Path(source.name)) == kind]
        for kind in NAME_FORMATS
    }
    return {
        kind: list_sources(found, Tally(), copies=True) for kind, found in logs.items() if found
    }


def log_kind(path: Path) -> str | None:
    kinds = _LOG.findall(path.name)
    return kinds[-1] if kinds else None


def _stem(path: Path) -> tuple[str, ...]:
    """What conn.09:00:00-10:00:00.log.gz and dns.09:00:00-10:00:00.log share."""
    return tuple(_LOG.split(re.sub(r"(\.(log|json|gz|bz2|xz|zst))+$", "", path.name))[::2])


def _gathered(
    sources: list[Source], format: Format, account: Tally, tally: Tally
) -> Iterator[list[Chunk]]:
    """Runs of chunks with one layout, big enough to be worth a parse."""
    run: list[Chunk] = []
    size = 0
    for source in sources:
        for chunk in _chunks(source, format, account, tally):
            if run and (chunk.layout != run[0].layout or size >= BLOCK_BYTES):
                yield run
                run, size = [], 0
            run.append(chunk)
            size += len(chunk.data)
    if run:
        yield run


def _chunks(source: Source, format: Format, account: Tally, tally: Tally) -> Iterator[Chunk]:
    chunker = Chunker(source.name, account, formats=(format,))
    try:
        for block in as_utf8(source.blocks()):
            yield from chunker.feed(block)
        yield from chunker.finish()
    except NotFlowsError:
        if source.size:
            tally.note(f"Took no names from {source.name}, which is no Zeek {format.name}.log.")
    except InputError as error:
        tally.note(f"Names may be missing, because of {error}.")
