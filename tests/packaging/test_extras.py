"""Advice on a missing extra fits the way that cronlite was installed."""

import sys

import pytest

from cronlite import extras


@pytest.fixture
def prefix(tmp_path, monkeypatch):
    folder = tmp_path / "cronlite-scheduler"
    folder.mkdir()
    monkeypatch.setattr(sys, "prefix", str(folder))
    monkeypatch.setattr(sys, "executable", "/my env/python")
    return folder


@pytest.mark.parametrize(
    ("mark", "advice"),
    [
        ("pyvenv.cfg", "run `'/my env/python' -m pip install apprise`"),
        ("pipx_metadata.json", "run `pipx inject cronlite-scheduler apprise`"),
        ("uv-receipt.toml", "repeat your `uv tool install` with `--with apprise`"),
    ],
)
def test_each_installer_is_known_by_its_file(prefix, mark, advice):
    (prefix / mark).touch()
    assert extras.install_advice("apprise") == advice
    assert "libsystemd-dev" in extras.install_advice("systemd-python")


def test_pip_is_not_advised_where_it_is_missing_or_forbidden(prefix, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    assert "uv pip install --python '/my env/python' apprise" in extras.install_advice("apprise")
    monkeypatch.setattr(sys, "base_prefix", sys.prefix)
    monkeypatch.setattr("sysconfig.get_path", lambda name: prefix)
    (prefix / "EXTERNALLY-MANAGED").touch()
    assert "apt install python3-systemd" in extras.install_advice("systemd-python")
