"""Killing a watcher again and again while its log grows and rotates."""

import random
import threading
import time

import numpy as np

from flowjury.activity.table import Activity
from flowjury.store.database import Store
from flowjury.store.feeds import read_feeds
from flowjury.store.segments import read_segments
from tests.live.sensors import Running, Sensor, stored


def contents(path):
    """A store's incidents, its count of rows, and every cell of its detector's state."""
    activity = Activity()
    with Store(path) as store:
        for hour, data in read_segments(store):
            if hour is not None:
                activity.merge(Activity.from_bytes(data))
        (feed,) = read_feeds(store)
    cells = [
        sorted(zip(*(np.asarray(part[name]).tolist() for name in part.dtype.names), strict=True))
        for part in activity.settled()
    ]
    return stored(path), (feed.rows, feed.skipped), cells


def run_with_kills(command, folder, header, rows, *, kills, seed):
    """Returns the store, which a last run has yet to bring up to date."""
    rng, store = random.Random(seed), folder / "broken.db"
    sensor = Sensor(folder / "logs" / "current" / "conn.log", header, appending=seed % 2)
    sensor.write(b"")
    share = -(-len(rows) // kills)
    for first in range(0, len(rows), share):
        with Running(command, sensor.path.parent, "--store", store) as watcher:
            if rng.random() < 0.9:
                watcher.started()
            killer = threading.Timer(rng.uniform(0, 1.5), watcher.process.kill)
            killer.start()
            _write(sensor, rows[first : first + share], rng)
            killer.join()
            assert watcher.process.wait() == -9, watcher.process.stderr.read()
    sensor.close()
    return store


def _write(sensor, rows, rng):
    step = -(-len(rows) // 12)
    for first in range(0, len(rows), step):
        data = b"".join(rows[first : first + step])
        cut = rng.randrange(len(data))
        for part in (data[:cut], data[cut:]):
            sensor.write(part)
            time.sleep(rng.uniform(0, 0.1))
        if rng.random() < 0.3:
            rng.choice([sensor.rename, sensor.copy_and_truncate, sensor.archive])()
