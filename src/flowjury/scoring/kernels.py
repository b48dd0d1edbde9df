"""Projections: linear, or through a kernel against a set of landmarks.

A row's result is the same to the last bit wherever it stands in a batch, which BLAS does not
promise. Neighbour ties and the Hamming distance depend on that.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from flowjury.core.compiled import kernel
from flowjury.core.threads import in_slices
from flowjury.scoring.checks import check_array, require
from flowjury.scoring.distinct import distinct_rows
from flowjury.scoring.part import Matrix

KERNELS = ("rbf", "poly", "sigmoid")
MAX_DEGREE = 10

_RBF, _POLY = KERNELS.index("rbf"), KERNELS.index("poly")
_TILE = 128  # landmarks at a time: a tile of a few dozen columns stays in the first-level cache
_LARGEST = 1e100  # polynomials are clipped here, so that a wild row's projection stays finite
_TAYLOR = tuple(1 / math.factorial(n) for n in range(13, -1, -1))
_PAIRS_PER_SLICE = 1_000_000


class Kernel(NamedTuple):
    """exp(-gamma |x-y|^2), (gamma x.y + coef0)^degree or tanh(gamma x.y + coef0)."""

    code: int  # its place in KERNELS
    gamma: float
    coef0: float
    degree: int


@dataclass(frozen=True, eq=False)
class LinearProjection:
    """(rows - centre) @ axes."""

    kind: ClassVar[str] = "linear_projection"

    centre: Matrix  # (d,)
    axes: Matrix  # (d, components)

    def __post_init__(self) -> None:
        check_array("axes", self.axes, np.float64, (None, None))
        check_array("centre", self.centre, np.float64, (len(self.axes),))

    @property
    def n_inputs(self) -> int:
        return self.axes.shape[0]

    @property
    def n_outputs(self) -> int:
        return self.axes.shape[1]

    def apply(self, rows: Matrix) -> Matrix:
        _check_width(rows, self.n_inputs)
        out = np.empty((len(rows), self.n_outputs))
        _multiply(_plain(rows), _plain(self.centre), _plain(self.axes.T), out)
        return out


@dataclass(frozen=True, eq=False)
class KernelProjection:
    """kernel(rows, landmarks) @ coefficients + offsets."""

    kind: ClassVar[str] = "kernel_projection"

    landmarks: Matrix  # (m, d)
    coefficients: Matrix  # (m, components)
    offsets: Matrix  # (components,)
    kernel: str
    gamma: float
    coef0: float = 1.0
    degree: int = 3

    def __post_init__(self) -> None:
        check_array("landmarks", self.landmarks, np.float64, (None, None))
        check_array("coefficients", self.coefficients, np.float64, (len(self.landmarks), None))
        check_array("offsets", self.offsets, np.float64, (self.coefficients.shape[1],))
        checked_kernel(self.kernel, self.gamma, self.coef0, self.degree)

    @property
    def n_inputs(self) -> int:
        return self.landmarks.shape[1]

    @property
    def n_outputs(self) -> int:
        return len(self.offsets)

    @cached_property
    def _tiled(self) -> tuple[Matrix, Matrix]:
        return _tiles(_in_fours(self.landmarks)), _tiles(self.coefficients)

    def apply(self, rows: Matrix) -> Matrix:
        _check_width(rows, self.n_inputs)
        rows, inverse, _ = distinct_rows(rows)
        rows, out = _in_fours(rows), np.tile(self.offsets, (len(rows), 1))
        form, tiled = checked_kernel(self.kernel, self.gamma, self.coef0, self.degree), self._tiled
        in_slices(
            lambda cut: _project(rows[cut], *tiled, form, out[cut]),
            len(rows),
            max(_TILE, _PAIRS_PER_SLICE // len(self.landmarks)),
        )
        return out.take(inverse, axis=0)


def checked_kernel(name: str, gamma: float, coef0: float, degree: int) -> Kernel:
    require(name in KERNELS, f"the kernel must be one of {', '.join(KERNELS)}")
    require(isinstance(gamma, int | float) and 0 < gamma < _LARGEST, "gamma must be above 0")
    require(isinstance(coef0, int | float) and abs(coef0) < _LARGEST, "coef0 must be finite")
    require(degree in range(1, MAX_DEGREE + 1), f"the degree must be from 1 to {MAX_DEGREE}")
    return Kernel(KERNELS.index(name), float(gamma), float(coef0), int(degree))


def kernel_strips(rows: Matrix, form: Kernel, height: int = 4 * _TILE) -> list[Matrix]:
    """The lower half of the rows' kernel matrix, in strips that each end at the diagonal."""
    rows = _in_fours(rows)
    tiles, starts = _tiles(rows), range(0, len(rows), height)
    strips = [np.empty((len(rows[at : at + height]), len(rows[: at + height]))) for at in starts]

    def work(cut: slice) -> None:
        for start, strip in zip(starts[cut], strips[cut], strict=True):
            _fill(rows[start : start + height], tiles, form, strip)

    in_slices(work, len(strips), 1)
    return strips


def _check_width(rows: Matrix, width: int) -> None:
    require(rows.ndim == 2 and rows.shape[1] == width, f"expected rows of {width} columns")


def _plain(array: Matrix) -> Matrix:
    """One layout, so that each kernel compiles once."""
    return np.require(array, np.float64, ["C", "W"])


def _in_fours(rows: Matrix) -> Matrix:
    return _plain(np.pad(rows, ((0, 0), (0, -rows.shape[1] % 4))) if rows.shape[1] % 4 else rows)


def _tiles(rows: Matrix) -> Matrix:
    """(m, d) as (tiles, d, _TILE), filled up with zeros."""
    padded = np.pad(rows, ((0, -len(rows) % _TILE), (0, 0)))
    return _plain(padded.reshape(-1, _TILE, rows.shape[1]).transpose(0, 2, 1))


@kernel(fastmath={"contract"}, _nrt=False, forceinline=True)
def _decay(x: float) -> float:
    """exp(-x) for x >= 0, within 1e-13. Unlike the C library's, it compiles to vector code."""
    step = min(x, 45.0) * (-1 / 64)
    square, odd, even = step * step, 0.0, 0.0
    for at in range(0, len(_TAYLOR), 2):  # two chains, which the processor runs side by side
        odd, even = odd * square + _TAYLOR[at], even * square + _TAYLOR[at + 1]
    value = odd * step + even
    for _ in range(6):
        value *= value
    return value


@kernel(fastmath={"contract"}, error_model="numpy", _nrt=False)
def _values(rows: Matrix, row: int, tiles: Matrix, tile: int, form: Kernel, out: Matrix) -> None:
    """The kernel between one row and one tile of landmarks."""
    code, gamma, coef0, degree = form
    for i in range(_TILE):
        out[i] = 0.0
    for j in range(0, rows.shape[1], 4):
        a, b, c, d = rows[row, j], rows[row, j + 1], rows[row, j + 2], rows[row, j + 3]
        w, x, y, z = tiles[tile, j], tiles[tile, j + 1], tiles[tile, j + 2], tiles[tile, j + 3]
        if code == _RBF:
            for i in range(_TILE):
                p, q, r, s = w[i] - a, x[i] - b, y[i] - c, z[i] - d
                out[i] = out[i] + p * p + q * q + r * r + s * s
        else:
            for i in range(_TILE):
                out[i] = out[i] + w[i] * a + x[i] * b + y[i] * c + z[i] * d
    if code == _RBF:
        for i in range(_TILE):
            out[i] = _decay(gamma * out[i])
    elif code == _POLY:
        for i in range(_TILE):
            base, value = gamma * out[i] + coef0, 1.0
            for power in range(MAX_DEGREE):
                value *= base if power < degree else 1.0
            out[i] = max(-_LARGEST, min(value, _LARGEST))
    else:
        for i in range(_TILE):
            inner = gamma * out[i] + coef0
            small = _decay(2 * abs(inner))
            out[i] = math.copysign((1 - small) / (1 + small), inner)


@kernel
def _fill(rows: Matrix, tiles: Matrix, form: Kernel, out: Matrix) -> None:
    values = np.empty(_TILE)
    for start in range(0, len(rows), 16):  # few rows at a time, as each is on a page of its own
        for tile in range((out.shape[1] + _TILE - 1) // _TILE):
            for row in range(start, min(start + 16, len(rows))):
                _values(rows, row, tiles, tile, form, values)
                target = out[row, tile * _TILE : (tile + 1) * _TILE]
                for i in range(len(target)):
                    target[i] = values[i]


@kernel(fastmath={"reassoc", "contract"})
def _project(rows: Matrix, tiles: Matrix, coefficients: Matrix, form: Kernel, out: Matrix) -> None:
    values = np.empty(_TILE)
    for start in range(0, len(rows), _TILE):
        for tile in range(len(tiles)):
            for row in range(start, min(start + _TILE, len(rows))):
                _values(rows, row, tiles, tile, form, values)
                for component in range(out.shape[1]):
                    total = 0.0
                    for i in range(_TILE):
                        total += values[i] * coefficients[tile, component, i]
                    out[row, component] += total


@kernel(fastmath={"reassoc", "contract"})
def _multiply(rows: Matrix, centre: Matrix, axes: Matrix, out: Matrix) -> None:
    for row in range(len(rows)):
        for component in range(len(axes)):
            total = 0.0
            for j in range(rows.shape[1]):
                total += (rows[row, j] - centre[j]) * axes[component, j]
            out[row, component] = total
