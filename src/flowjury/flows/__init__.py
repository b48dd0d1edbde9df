"""Logs, captures and frames in; checked batches of flows out. Start at `reading`."""
