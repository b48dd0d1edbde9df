"""The web console over a store."""
