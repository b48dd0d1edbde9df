"""Sharing the work of `detect`, `classify` and `reproduce` among Dask workers."""
