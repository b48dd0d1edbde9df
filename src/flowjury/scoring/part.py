"""The contract between a fitted step and the model file."""

from typing import ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]


class Part(Protocol):
    """One step of inference: a scaler, a projection or a classifier. A juror is a chain of them.

    A part is a frozen dataclass whose fields are NumPy arrays or JSON scalars, and the model file
    stores it field by field. `__post_init__` checks every dtype, shape and index and raises
    `ValueError`, so that no kernel sees arrays that it could overrun.
    """

    kind: ClassVar[str]  # its name in the model file

    @property
    def n_inputs(self) -> int: ...

    @property
    def n_outputs(self) -> int: ...

    def apply(self, rows: Matrix) -> Matrix:
        """Map (n, n_inputs) to (n, n_outputs). A classifier gives class probabilities."""
        ...
