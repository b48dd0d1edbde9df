from flowjury.core.tally import Tally
from flowjury.store.database import Store
from flowjury.store.feeds import Feed, read_feeds, record_feed
from flowjury.store.runs import record_run


def test_detect_on_a_watched_log_does_not_hide_that_its_watcher_is_silent(tmp_path):
    with Store(tmp_path / "site.db") as store:
        record_feed(store, Feed("conn.log", "silent", 0, rows=900, skipped=0))
        for rows in (10, 20):
            record_run(store, ["conn.log"], [], Tally(rows=rows))
        feeds = [(feed.state, feed.rows) for feed in read_feeds(store)]
    assert feeds == [("finished", 20), ("silent", 900)]
