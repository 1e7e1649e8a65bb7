import pytest

from tests.scheduler.rig import Rig


@pytest.fixture
def make_rig(tmp_path):
    made = []

    def make(*arguments, **settings):
        folder = tmp_path / str(len(made))
        folder.mkdir()
        made.append(Rig(folder, *arguments, **settings))
        return made[-1]

    yield make
    for rig in made:
        rig.stop()


@pytest.fixture
def rig(make_rig):
    """An agent that has just started, at midnight UTC on Monday 1 March 2027."""
    return make_rig()
