"""The host: systemd, its units and journal, the kernel, and `doctor`."""
