"""Writing frames to a file that is either whole or untouched."""

import io
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from itertools import chain
from pathlib import Path
from queue import SimpleQueue
from threading import Semaphore
from typing import IO

import polars as pl
from polars.io.plugins import register_io_source
from xopen import xopen

from flowjury.core.errors import InputError
from flowjury.core.files import atomic_write
from flowjury.core.schema import BATCH, PROTOCOLS
from flowjury.core.text import for_spreadsheet
from flowjury.flows.formats.zeek import NAMES

Frames = Iterator[pl.DataFrame]
Writer = Callable[[Frames, IO[bytes]], None]
_ISO = "%Y-%m-%dT%H:%M:%S%.6fZ"
_PACKED = {".gz": "gz", ".bz2": "bz2", ".xz": "xz", ".zst": "zst"}


def extensions(path: str | os.PathLike[str]) -> tuple[str, str | None]:
    """The extension that names the format, and the compression: ".csv" and "gz" for a.CSV.gz."""
    name = Path(Path(path).name.lower())
    packing = _PACKED.get(name.suffix)
    return Path(name.stem).suffix if packing else name.suffix, packing


def write_frames(
    frames: Iterable[pl.DataFrame],
    path: str | os.PathLike[str],
    writers: dict[str, Writer] | None = None,
) -> int:
    """Write frames of one schema in the format that the extension names, and count the rows.

    A text format may be compressed: `.csv.gz`. A bad path is refused before any frame is taken.
    """
    writers = writers or WRITERS
    suffix, packing = extensions(path)
    if suffix not in writers or (packing and suffix == ".parquet"):
        raise InputError(path, f"the name must end in one of {', '.join(writers)}")
    rows = 0

    def counted() -> Frames:
        nonlocal rows
        for frame in frames:
            rows += len(frame)
            yield frame

    with (
        atomic_write(path) as file,
        xopen(file, "wb", format=packing, threads=0) if packing else nullcontext(file) as stream,
    ):
        writers[suffix](counted(), stream)
    return rows


def _with_iso_times(frame: pl.DataFrame) -> pl.DataFrame:
    times = pl.selectors.datetime(time_zone="*")
    return frame.with_columns(times.dt.convert_time_zone("UTC").dt.to_string(_ISO))


def _send(write: Callable[[IO[bytes]], object], stream: IO[bytes]) -> None:
    """Through memory, since Polars would write past a compressor to the file beneath it."""
    buffer = io.BytesIO()
    write(buffer)
    stream.write(buffer.getbuffer())


def _csv(frames: Frames, stream: IO[bytes]) -> None:
    for index, frame in enumerate(frames):
        texts = frame.with_columns(
            (pl.selectors.enum() | pl.selectors.categorical()).cast(pl.String)
        )
        safe = _with_iso_times(for_spreadsheet(texts))
        _send(partial(safe.write_csv, include_header=not index), stream)


def _jsonl(frames: Frames, stream: IO[bytes]) -> None:
    for frame in frames:
        _send(_with_iso_times(frame).write_ndjson, stream)


def _parquet(frames: Frames, stream: IO[bytes]) -> None:
    """Polars pulls the frames, in another thread, so that errors and Ctrl-C stay in this one."""
    first = next(frames, pl.DataFrame())
    given: SimpleQueue[pl.DataFrame | None] = SimpleQueue()
    room = Semaphore(1)

    def source(*_: object) -> Frames:
        while (frame := given.get()) is not None:
            room.release()
            yield frame

    table = register_io_source(source, schema=first.schema)
    with ThreadPoolExecutor(1) as pool:
        sink = pool.submit(table.sink_parquet, stream, compression_level=1)
        sink.add_done_callback(lambda _: room.release())
        try:
            for frame in chain([first], frames):
                room.acquire()
                if sink.done():
                    break
                given.put(frame)
        finally:
            given.put(None)
    try:
        sink.result()
    except pl.exceptions.ComputeError as error:
        raise OSError(f"cannot write Parquet: {str(error).rpartition('IO error: ')[2]}") from error


def _zeek_cells(flows: pl.DataFrame) -> pl.DataFrame:
    text = pl.col("uid", "service", "history", "label", "label_detail")
    named = pl.col("proto").is_in(["tcp", "udp", "icmp"])
    micros = pl.col("ts").dt.epoch("us").cast(pl.Decimal(38, 0))
    number = pl.col("proto").replace({name: str(number) for name, number in PROTOCOLS.items()})
    icmp6 = (pl.col("proto") == "icmp") & pl.col("src_ip").str.contains(":", literal=True)
    absent = [pl.lit(None, BATCH[name]).alias(name) for name in NAMES if name not in flows]
    return (
        flows.with_columns(absent)
        .with_columns(
            text.str.replace_many(["\t", "\n", "\r"], [r"\x09", r"\x0a", r"\x0d"]),
            pl.col("src_local", "dst_local").replace_strict({True: "T", False: "F"}, default=None),
            ts=micros.cast(pl.Decimal(38, 6)) / 1_000_000,
            proto=pl.when(named).then("proto").otherwise(pl.lit("unknown_transport")),
            ip_proto=pl.when(icmp6).then(58).otherwise(number.cast(pl.UInt8, strict=False)),
        )
        .select(*NAMES, "ip_proto")
    )


def _zeek(frames: Frames, stream: IO[bytes]) -> None:
    special = {"ts": "time", "src_ip": "addr", "dst_ip": "addr", "proto": "enum"}
    usual = {pl.UInt16: "port", pl.Int64: "count", pl.Float64: "interval", pl.Boolean: "bool"}
    types = [special.get(name) or usual.get(BATCH[name].base_type(), "string") for name in NAMES]
    header = [
        ["#separator \\x09"],
        ["#set_separator", ","],
        ["#empty_field", "(empty)"],
        ["#unset_field", "-"],
        ["#path", "conn"],
        ["#fields", *NAMES.values(), "ip_proto"],
        ["#types", *types, "count"],
    ]
    stream.write("".join("\t".join(line) + "\n" for line in header).encode())
    for frame in frames:
        write = partial(
            _zeek_cells(frame).write_csv,
            include_header=False,
            separator="\t",
            null_value="-",
            quote_style="never",
            float_precision=6,
        )
        _send(write, stream)


WRITERS: dict[str, Writer] = {".csv": _csv, ".jsonl": _jsonl, ".parquet": _parquet}
FLOW_WRITERS: dict[str, Writer] = {**WRITERS, ".log": _zeek}  # only flows make a Zeek log
