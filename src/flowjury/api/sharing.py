"""What `workers` and `scheduler` mean, for every call that takes them."""

from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

from flowjury.core.errors import needing_extra

if TYPE_CHECKING:
    from flowjury.cluster.connection import Cluster


def shared(workers: int | None, scheduler: str | None) -> "AbstractContextManager[Cluster | None]":
    """The cluster to work on, or None to work in this process."""
    if workers is None and scheduler is None:
        return nullcontext()
    with needing_extra("cluster"):
        from flowjury.cluster.connection import open_cluster
    return open_cluster(workers, scheduler)
