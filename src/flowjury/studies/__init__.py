"""Reproductions of the two papers, one study each."""
