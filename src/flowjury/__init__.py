"""Find compromised hosts in flow logs and packet captures, and say why."""

from importlib import import_module
from typing import Any

# Imported on first use, so that detecting never pays for a training library.
_HOMES = {
    "FlowjuryError": "flowjury.core.errors",
    "baseline": "flowjury.api.baseline",
    "classify": "flowjury.api.classify",
    "convert": "flowjury.api.flows",
    "detect": "flowjury.api.detect",
    "evaluate": "flowjury.api.evaluate",
    "load_model": "flowjury.scoring.model_file",
    "read_flows": "flowjury.api.flows",
    "reproduce": "flowjury.api.reproduce",
    "train": "flowjury.api.train",
    "watch": "flowjury.api.watch",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("flowjury")
    if name not in _HOMES:
        raise AttributeError(f"module 'flowjury' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
