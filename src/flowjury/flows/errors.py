"""Why an input gave no flows."""

from flowjury.core.errors import InputError


class NotFlowsError(InputError):
    """The input is in no format that holds flows."""


class NoFlowsError(NotFlowsError):
    """An empty file, or one of Zeek's other logs. Beside inputs with flows it is passed over."""


class TableError(NotFlowsError):
    """A table without addresses or times: `tables` reads it, for training and classifying."""


class DamagedError(InputError):
    """Compressed data that breaks off. What came before the break has been handed on."""
