"""The code of 0.1.0, from git's history. It runs on the present build of the engine."""

import os
import subprocess
from pathlib import Path

from cronlite import _core
from tests.packaging.artifacts import PROJECT, built_once

COMMIT = "3e0477d"


def is_available():
    """A shallow clone or an unpacked archive lacks it."""
    look = f"git cat-file -e {COMMIT}:python"
    return not subprocess.run(look, shell=True, cwd=PROJECT, capture_output=True).returncode


def environment(scratch):
    """The variables under which Python imports that release's `cronlite` and `tests`."""

    def unpack(folder):
        folder.mkdir()
        archive = ["git", "archive", COMMIT, "python", "tests", "benches"]
        files = subprocess.check_output(archive, cwd=PROJECT)
        subprocess.run(["tar", "-x"], input=files, cwd=folder, check=True)
        engine = Path(_core.__file__)
        (folder / "python/cronlite" / engine.name).symlink_to(engine)

    folder = built_once(scratch / "first-release", unpack)
    kept = filter(None, [os.environ.get("PYTHONPATH")])
    return {"PYTHONPATH": ":".join([f"{folder}/python", str(folder), *kept])}
