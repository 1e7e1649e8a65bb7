"""Every decision, with no I/O: the time and an event go in, writes and orders come out."""
