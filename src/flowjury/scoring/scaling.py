"""Scaling columns, or their logarithms."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from flowjury.scoring.checks import check_array, require
from flowjury.scoring.part import Matrix

SCALERS = ("standard", "minmax", "robust")


def signed_log(rows: Matrix) -> Matrix:
    """Counts of bytes span ten orders of magnitude; their logarithms can be compared."""
    return np.copysign(np.log1p(np.abs(rows)), rows)


@dataclass(frozen=True, eq=False)
class Scaling:
    """`(rows - centre) / scale`, of the signed logarithms if `log`."""

    kind: ClassVar[str] = "scaling"

    centre: NDArray[np.float64]
    scale: NDArray[np.float64]
    log: bool = False

    def __post_init__(self) -> None:
        check_array("centre", self.centre, np.float64, (None,))
        check_array("scale", self.scale, np.float64, self.centre.shape)
        require((self.scale > 0).all(), "scale is not positive")
        require(type(self.log) is bool, "log is not true or false")

    @property
    def n_inputs(self) -> int:
        return len(self.centre)

    @property
    def n_outputs(self) -> int:
        return len(self.centre)

    def apply(self, rows: Matrix) -> Matrix:
        scaled = (signed_log(rows) if self.log else rows) - self.centre
        scaled /= self.scale
        return scaled


def fit_scaling(rows: Matrix, scaler: str = "standard", *, log: bool = False) -> Scaling:
    """As scikit-learn's standard, min-max and robust scalers: a column with no spread keeps 1."""
    values = signed_log(rows) if log else rows
    low, high = values.min(axis=0), values.max(axis=0)
    if scaler == "standard":
        centre, scale = values.mean(axis=0), values.std(axis=0)
    elif scaler == "minmax":
        centre, scale = low, high - low
    elif scaler == "robust":
        lower, centre, upper = np.percentile(values, [25, 50, 75], axis=0)
        scale = upper - lower
    else:
        raise ValueError(f"scaler must be one of {', '.join(SCALERS)}, not {scaler!r}")
    flat = (low == high) | (scale < 10 * np.finfo(np.float64).eps)
    return Scaling(np.array(centre, np.float64), np.where(flat, 1.0, scale).astype(np.float64), log)
