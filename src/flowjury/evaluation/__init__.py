"""Measuring a model, or the whole detector, against labels."""
