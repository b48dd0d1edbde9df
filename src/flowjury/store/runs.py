"""Keeping the outcome of one `detect` run."""

import time
from collections.abc import Sequence

from flowjury.core.tally import Tally
from flowjury.detection.incident import Incident
from flowjury.flows.sources import is_url
from flowjury.store.database import Store
from flowjury.store.feeds import Feed, record_feed
from flowjury.store.incidents import add_incidents


def record_run(
    store: Store, inputs: Sequence[str], incidents: list[Incident], tally: Tally
) -> None:
    first = inputs[0]
    if is_url(first):
        from flowjury.flows.remote import without_secrets

        first = without_secrets(first)
    name = first + f" and {len(inputs) - 1:,} more" * (len(inputs) > 1)
    feed = Feed(
        name, "finished", time.time(), tally.rows, tally.skipped.total(), notes=tally.lines()
    )
    with store.transaction():
        add_incidents(store, incidents)
        record_feed(store, feed)
