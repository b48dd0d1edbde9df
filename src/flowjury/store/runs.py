"""Keeping the outcome of one `detect` run."""

import time
from collections.abc import Sequence

from flowjury.core.tally import Tally
from flowjury.detection.incident import Incident
from flowjury.store.database import Store
from flowjury.store.feeds import Feed, record_feed
from flowjury.store.incidents import add_incidents


def record_run(
    store: Store, inputs: Sequence[str], incidents: list[Incident], tally: Tally
) -> None:
    name = inputs[0] + f" and {len(inputs) - 1:,} more" * (len(inputs) > 1)
    feed = Feed(
        name, "finished", time.time(), tally.rows, tally.skipped.total(), notes=tally.lines()
    )
    with store.transaction():
        add_incidents(store, incidents)
        record_feed(store, feed)
