"""`make soak`: 100,000 runs in the foreground, and as many under systemd, with a cgroup each."""

import os

import pytest

from benches import soak
from tests.systemd import image

pytestmark = pytest.mark.timeout(3600)

RUNS = int(os.environ.get("CRONLITE_RUNS", "100000"))
# Few runs are kept, so that pruning is at work throughout, as it is on a host of any age.
SETTINGS = "workers = 16\nkeep_runs = 20\nkeep_newest = 10\n"


def test_nothing_grows_in_the_foreground(home):
    home.configure(SETTINGS)
    home.start()
    soak.soak(home.client, home.places, home.path, RUNS)


def test_nothing_grows_under_systemd(host):
    host.write("/etc/cronlite/config.toml", SETTINGS)
    host.run("cronlite install; systemctl enable --now cronlite")
    host.copy_in(soak.__file__, "/root/soak.py")
    print(host.run_for_long(f"{image.VENV}/bin/python /root/soak.py {RUNS}"))
