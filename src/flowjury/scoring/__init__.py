"""Inference on plain arrays, and the model file. Imports no training library."""
