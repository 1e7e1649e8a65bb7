from tests.systemd.conftest import base_layer, cronlite_layer  # noqa: F401
