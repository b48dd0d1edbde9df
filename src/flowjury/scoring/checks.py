"""How a part checks what a model file hands it. Every failure is a `ValueError`."""

from typing import Any

import numpy as np

MAX_WIDTH = 16_384  # inputs or outputs of one part; the widest public table has under 200


def require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def check_array(name: str, array: Any, dtype: type, shape: tuple[int | None, ...]) -> None:
    """`array` is finite, C-ordered, not empty, and of this type and shape (None: any length)."""
    require(isinstance(array, np.ndarray) and array.dtype == dtype, f"{name} has the wrong type")
    require(
        array.ndim == len(shape)
        and all(want in (None, have) for want, have in zip(shape, array.shape, strict=True))
        and array.size
        and array.flags.c_contiguous,
        f"{name} has the wrong shape",
    )
    require(array.dtype.kind != "f" or np.isfinite(array).all(), f"{name} is not finite")


def check_indices(name: str, array: np.ndarray, stop: int, start: int = 0) -> None:
    require(start <= int(array.min()) and int(array.max()) < stop, f"{name} is out of range")


def check_width(name: str, value: Any) -> None:
    require(type(value) is int and 0 < value <= MAX_WIDTH, f"{name} is out of range")


def check_number(name: str, value: Any, low: float = -1e300, high: float = 1e300) -> None:
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    require(is_number and low <= value <= high, f"{name} is out of range")


def check_texts(name: str, values: Any) -> None:
    """A tuple of different strings, none with the lone surrogates that JSON can spell."""
    require(isinstance(values, tuple) and all(type(v) is str for v in values), f"{name}: not text")
    require(len({value.encode() for value in values}) == len(values), f"{name} repeat")
