import sqlite3
import threading
from contextlib import closing

import pytest

from flowjury.core.errors import InputError
from flowjury.store import database
from flowjury.store.database import Schema, Store

FIRST = Schema("notes", (("CREATE TABLE notes (text TEXT)",),))
SECOND = Schema("notes", (*FIRST.steps, ("ALTER TABLE notes ADD COLUMN pinned DEFAULT 0",)))


def add(store, text):
    with store.transaction(FIRST) as db:
        db.execute("INSERT INTO notes VALUES (?)", [text])


def notes(store, schema=FIRST):
    with store.snapshot(schema) as db:
        return db.execute("SELECT * FROM notes").fetchall()


def test_joined_transactions_commit_together_or_not_at_all(tmp_path):
    with Store(tmp_path / "s.db") as store, Store(tmp_path / "s.db") as other:
        with pytest.raises(KeyboardInterrupt), store.transaction():
            add(store, "lost")
            add(store, "lost too")
            raise KeyboardInterrupt
        assert notes(store) == []
        with store.transaction():
            add(store, "kept")
            assert notes(other) == []  # and a reader does not wait for the writer
        assert notes(other) == [("kept",)]


def test_a_later_schema_migrates_and_is_then_refused_by_an_earlier(tmp_path):
    with Store(tmp_path / "s.db") as store:
        add(store, "old")
    with Store(tmp_path / "s.db") as store:
        assert notes(store, SECOND) == [("old", 0)]
    with Store(tmp_path / "s.db") as store, pytest.raises(InputError, match="later version"):
        notes(store)


def test_a_later_file_is_refused(tmp_path):
    with Store(tmp_path / "s.db") as store, store.transaction() as db:
        assert db.execute("PRAGMA journal_mode").fetchone() == ("wal",)
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match="later version"):
        Store(tmp_path / "s.db")


@pytest.mark.parametrize("content", [b"x", b"#fields\tts\n" * 100, None])
def test_a_foreign_file_is_refused_and_untouched(tmp_path, content):
    path = tmp_path / "theirs"
    if content:
        path.write_bytes(content)
    else:
        with closing(sqlite3.connect(path)) as db:
            db.execute("CREATE TABLE theirs (a)")
    before = path.read_bytes()
    with pytest.raises(InputError, match="theirs: this is not a flowjury store"):
        Store(path)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


def test_a_missing_store_or_folder_is_named(tmp_path):
    with pytest.raises(InputError, match="no such store"):
        Store(tmp_path / "s.db", create=False)
    for path in (tmp_path / "no" / "s.db", tmp_path):
        with pytest.raises(InputError, match="must be a file in a writable folder"):
            Store(path)
    assert not list(tmp_path.iterdir())


def test_a_store_cut_short_is_called_damaged(tmp_path):
    path = tmp_path / "s.db"
    with Store(path) as store:
        add(store, "x" * 100_000)
    path.write_bytes(path.read_bytes()[:20_000])
    with pytest.raises(InputError, match="damaged"), Store(path) as store:
        notes(store)


def test_a_full_disk_loses_only_the_unfinished_transaction(tmp_path):
    with Store(tmp_path / "s.db") as store:
        add(store, "before")
        with store.snapshot() as db:
            db.execute("PRAGMA max_page_count = 10")  # SQLite then fails as on a full disk
        with pytest.raises(InputError, match="disk is full"), store.transaction():
            add(store, "small")
            add(store, "x" * 100_000)
        add(store, "after")
        assert notes(store) == [("before",), ("after",)]


def test_a_writer_that_never_lets_go_is_reported(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "BUSY_SECONDS", 0.01)
    with (
        Store(tmp_path / "s.db") as store,
        Store(tmp_path / "s.db") as other,
        store.transaction(),
        pytest.raises(InputError, match="locked"),
    ):
        add(other, "x")


def test_opening_a_new_store_waits_for_another_who_is_making_it(tmp_path):
    Store(tmp_path / "s.db").close()
    with closing(sqlite3.connect(tmp_path / "s.db", check_same_thread=False)) as maker:
        maker.execute("PRAGMA journal_mode = DELETE")  # as it is for its first moments
        maker.execute("BEGIN IMMEDIATE")
        (release := threading.Timer(0.2, maker.commit)).start()
        with Store(tmp_path / "s.db") as store:
            add(store, "both got in")
            assert notes(store) == [("both got in",)]
        release.join()
