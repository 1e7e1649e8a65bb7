"""The host: systemd, its units and journal, and the kernel. Only `doctor` knows of jobs."""
