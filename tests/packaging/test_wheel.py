"""The wheel and the source archive hold all that cronlite needs."""

import json
import re
import subprocess
import sys
import tarfile
import zipfile

from tests.packaging.artifacts import PROJECT
from tests.packaging.first_job import run_first_job
from tests.packaging.oldest import METADATA

UNITS = ("cronlite.service", "cronlite.socket", "user/cronlite.service", "user/cronlite.socket")


def test_the_wheel_runs_a_job_with_no_extra_and_outside_the_checkout(wheel, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    pip = [sys.executable, "-m", "pip", "--python", tmp_path / "venv/bin/python"]
    subprocess.run([*pip, "install", "--quiet", "--no-compile", wheel], check=True)

    run_first_job(tmp_path / "venv/bin/cronlite", tmp_path)


def test_the_wheel_has_every_file_of_the_package(wheel):
    package = PROJECT / "python"
    files = {
        str(path.relative_to(package))
        for path in package.glob("cronlite/**/*")
        if path.is_file() and path.suffix not in (".pyc", ".so")
    }
    with zipfile.ZipFile(wheel) as archive:
        assert files - set(archive.namelist()) == set()
        for unit in UNITS:
            source = (PROJECT / "packaging/systemd" / unit).read_bytes()
            assert archive.read(f"cronlite/host/unit_files/{unit}") == source


def test_the_source_archive_has_the_engine_and_the_units(tmp_path):
    maturin = [sys.executable, "-m", "maturin", "sdist", "--out", tmp_path]
    subprocess.run(maturin, cwd=PROJECT, check=True)

    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as archive:
        files = {entry.name.partition("/")[2] for entry in archive if entry.isfile() and entry.size}
    units = {f"python/cronlite/host/unit_files/{unit}" for unit in UNITS}
    assert {"Cargo.lock", "cronlite_core/src/lib.rs", *units} <= files


def test_the_release_has_a_wheel_for_every_supported_python():
    workflow = (PROJECT / ".github/workflows/release.yml").read_text()
    built = json.loads(re.search(r"python: (\[.*\])", workflow)[1])
    assert built == re.findall(r"Python :: (3\.\d+)", " ".join(METADATA["classifiers"]))
    assert METADATA["requires-python"] == f">={built[0]}"
