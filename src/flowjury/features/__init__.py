"""Flows, channels and tables as matrices."""
