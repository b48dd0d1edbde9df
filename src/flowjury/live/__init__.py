"""Following live input: files and pipes in, events out, and what must outlast a restart."""
