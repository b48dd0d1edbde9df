"""The command line: each command parses, calls the Python interface and prints."""
