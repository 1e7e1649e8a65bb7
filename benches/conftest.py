from tests.conftest import shared_scratch, wheel  # noqa: F401

pytest_plugins = ["benches.scoreboard", "tests.harness", "tests.systemd.conftest"]
