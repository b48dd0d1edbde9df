"""The SQLite file that holds incidents, verdicts and a watcher's state."""
