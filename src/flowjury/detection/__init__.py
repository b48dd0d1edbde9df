"""Behaviours, ranking and the detector: from activity to incidents."""
