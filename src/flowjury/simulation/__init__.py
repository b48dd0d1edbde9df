"""Seeded office traffic with attacks mixed in, for examples, tests and benchmarks."""
