import pytest

from tests.harness import Home


@pytest.fixture(scope="package")
def shared(tmp_path_factory):
    """One agent, with a port, for the tests that only add jobs of their own to it."""
    with Home(tmp_path_factory.mktemp("shared")) as home:
        yield home.start("--port", "0")
        assert "Traceback" not in home.output
