"""The Python interface, one module per verb."""
