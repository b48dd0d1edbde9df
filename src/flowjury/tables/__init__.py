"""Labelled research tables, which have no hosts or clock: NSL-KDD, IoT-23 combined, any CSV."""
