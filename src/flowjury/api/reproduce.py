"""Running the study of a paper."""

import os
from importlib import import_module
from pathlib import Path
from typing import Any

from flowjury.api.sharing import shared
from flowjury.core.errors import FlowjuryError, InputError

# Each module has `run(inputs, out, repeats, seed, spread)`, and its own default for the repeats.
STUDIES = {"kpca-knn": "flowjury.studies.kpca_knn", "voting": "flowjury.studies.voting"}
MAX_REPEATS = 1_000


def reproduce(
    study: str,
    inputs: Any,
    out: str | os.PathLike[str],
    *,
    repeats: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Any:
    """Run a study on paths or frames, write its findings into the folder `out`, and return them."""
    if study not in STUDIES:
        raise FlowjuryError(f"there is no study {study!r}; use {' or '.join(STUDIES)}")
    if repeats is not None and not 1 <= repeats <= MAX_REPEATS:
        raise FlowjuryError(f"repeats must be from 1 to {MAX_REPEATS:,}, not {repeats}")
    if not 0 <= seed < 2**32:
        raise FlowjuryError(f"the seed must be from 0 to {2**32 - 1:,}, not {seed}")
    folder = Path(out)
    is_new = not folder.exists()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(folder, f"cannot make this folder: {error.strerror}") from error
    try:
        with shared(workers, scheduler) as cluster:
            spread = cluster.map if cluster else None
            return import_module(STUDIES[study]).run(inputs, folder, repeats, seed, spread)
    finally:
        if is_new and not any(folder.iterdir()):
            folder.rmdir()
