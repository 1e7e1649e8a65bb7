"""Every way to install cronlite. It is slow, so only `make test-installers` runs it.

PYTHONS names the interpreters to try. The git URL installs the last commit.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.packaging.artifacts import PROJECT
from tests.packaging.first_job import run_first_job

TOOLS = Path(sys.executable).parent


@pytest.fixture(scope="module", params=os.environ.get("PYTHONS", "").split() or [sys.executable])
def python(request):
    return request.param


@pytest.fixture(scope="module")
def environment(python, tmp_path_factory):
    """One build folder for each Python, so that the crates are not compiled anew every time."""
    return os.environ | {"CARGO_TARGET_DIR": str(tmp_path_factory.mktemp("target"))}


@pytest.fixture(scope="module", params=["wheel", "sdist", "git"])
def source(request, python, environment, tmp_path_factory):
    if request.param == "git":
        return f"git+file://{PROJECT}"
    out = tmp_path_factory.mktemp("dist")
    task = ["sdist"] if request.param == "sdist" else ["build", "--release", "-i", python]
    maturin = [TOOLS / "maturin", *task, "--out", out]
    subprocess.run(maturin, cwd=PROJECT, env=environment, check=True)
    return str(next(out.iterdir()))


@pytest.mark.timeout(900)
@pytest.mark.parametrize("installer", ["pip", "pipx", "uv"])
def test_it_installs_and_runs_a_job(python, environment, source, installer, tmp_path):
    commands = {
        "pip": [[python, "-m", "venv", tmp_path], [tmp_path / "bin/pip", "install", source]],
        "pipx": [[TOOLS / "pipx", "install", "--python", python, source]],
        "uv": [[TOOLS / "uv", "tool", "install", "--python", python, source]],
    }
    folders = {"PIPX_HOME": "pipx", "PIPX_BIN_DIR": "bin", "PIPX_MAN_DIR": "man"}
    folders |= {"UV_TOOL_DIR": "uv", "UV_TOOL_BIN_DIR": "bin"}
    environment = environment | {name: str(tmp_path / folder) for name, folder in folders.items()}
    for command in commands[installer]:
        subprocess.run(command, cwd=tmp_path, env=environment, check=True)

    run_first_job(tmp_path / "bin/cronlite", tmp_path)
