"""Machines to test on; container.py says what they can do."""

import contextlib
import shutil

import pytest

from tests.packaging.artifacts import built_once, deb_in
from tests.systemd import image
from tests.systemd.container import Container


@pytest.fixture(scope="session")
def base_layer():
    if need := image.unmet_need():
        pytest.skip(need)
    return image.base()


@pytest.fixture(scope="session")
def cronlite_layer(base_layer, wheel, shared_scratch):
    return built_once(shared_scratch / "layer", lambda layer: image.install_wheel(wheel, layer))


@pytest.fixture(scope="session")
def deb(base_layer, wheel, shared_scratch):
    return deb_in(shared_scratch, wheel)


@pytest.fixture(scope="session")
def packaged_layers(base_layer, deb, shared_scratch):
    """Those of a host that has the Debian package, top one first."""
    layer = built_once(shared_scratch / "packaged", lambda layer: image.install_deb(deb, layer))
    return [layer, base_layer]


@pytest.fixture
def packaged(packaged_layers, tmp_path):
    """A booted machine with the Debian package, whose agent is running."""
    with booted(packaged_layers, tmp_path / "container") as container:
        yield container


@pytest.fixture
def bare_host(base_layer, tmp_path):
    """A booted machine without cronlite."""
    with booted([base_layer], tmp_path / "container") as container:
        yield container


@pytest.fixture
def host(base_layer, cronlite_layer, tmp_path):
    """A booted machine with the wheel installed and `cronlite` on everyone's PATH, but no units."""
    with booted([cronlite_layer, base_layer], tmp_path / "container") as container:
        yield container


@pytest.fixture
def service(host):
    """A `host` whose system agent is enabled and running."""
    host.run("cronlite install; systemctl enable --now cronlite")
    return host


@contextlib.contextmanager
def booted(layers, scratch):
    scratch.mkdir()
    container = Container(layers, scratch)
    try:
        container.boot()
        yield container
        # pytest shows this only if the test failed.
        print(container.attempt("journalctl --no-hostname | grep -i cronlite | tail -n 40").stdout)
    finally:
        container.cut_power()
        shutil.rmtree(scratch)
