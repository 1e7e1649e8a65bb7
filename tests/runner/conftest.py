import os
import shutil

import pytest

from tests.runner.driver import Driver, until


@pytest.fixture
def drivers(tmp_path):
    """Makes one agent after another on the same folder."""
    made = []
    folder = tmp_path / "state"
    folder.mkdir()

    def make(folder=folder, **options):
        made.append(Driver(folder, **options))
        return made[-1]

    yield make
    for driver in made:
        driver.close()
    # This ends the jobs that are waiting. A runner may still be saving outcomes there.
    until(lambda: shutil.rmtree(folder, ignore_errors=True) or not folder.exists())


@pytest.fixture
def driver(drivers):
    return drivers()


@pytest.fixture
def root():
    if os.geteuid() != 0:
        pytest.skip("needs root")
