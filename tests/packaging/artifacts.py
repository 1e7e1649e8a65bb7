"""Things that are slow to build, made once however many test processes ask for them."""

import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

PROJECT = Path(__file__).parents[2]


def built_once(folder, build):
    """Return `folder`, first having `build(path)` create it unless it exists."""
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            partial = folder.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            build(partial)
            partial.rename(folder)
    return folder


def deb_in(scratch, wheel):
    """The wheel's Debian package, hardly compressed."""

    def build(folder):
        command = [PROJECT / "packaging/deb/build.sh", sys.executable, wheel, folder]
        subprocess.run(command, env=os.environ | {"DPKG_DEB_COMPRESSOR_LEVEL": "0"}, check=True)

    return next(built_once(scratch / "deb", build).glob("*.deb"))


def wheel_in(scratch):
    """A release wheel of the working tree, or the ready one that CRONLITE_WHEEL names."""
    if ready := os.environ.get("CRONLITE_WHEEL"):
        return Path(ready).absolute()

    def build(folder):
        maturin = [sys.executable, "-m", "maturin", "build", "--release", "--out", folder]
        subprocess.run([*maturin, "--interpreter", sys.executable], cwd=PROJECT, check=True)

    return next(built_once(scratch / "wheel", build).glob("*.whl"))
