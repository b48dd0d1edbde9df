"""scikit-learn estimators, and the recipes that turn labelled rows into a model."""

from importlib import import_module
from typing import Any

# Imported on first use, so that fitting a baseline does not wait for scikit-learn.
_HOMES = {
    "EnsembleSelector": "selection",
    "JuryClassifier": "jury",
    "ParticleSwarm": "swarm",
    "TieAwareKNN": "knn",
    "TreeSelector": "selection",
    "WeightedKernelPCA": "kernel_pca",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
