"""Flows summed per channel and hour, in a form that no order of rows can change."""
