"""Disks that are small, full or failing."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.packaging.artifacts import built_once


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", disk]
    if os.geteuid() != 0 or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("needs root, to mount a small filesystem")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill(disk):
    with pytest.raises(OSError, match="No space"), open(disk / "ballast", "wb", 0) as ballast:
        while True:
            ballast.write(bytes(4096))


@pytest.fixture
def failing_reads(home, shared_scratch):
    """A file. While it exists, the processes of `home` get EIO from the database past its start."""

    def build(library):
        source = Path(__file__).with_name("failing_reads.c")
        subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)

    switch = home.path.parent / "reads-fail"
    home.env["LD_PRELOAD"] = str(built_once(shared_scratch / "failing_reads.so", build))
    home.env["READS_FAIL_WHILE"] = str(switch)
    return switch
