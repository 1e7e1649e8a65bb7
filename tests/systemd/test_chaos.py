"""The rounds of tests/chaos.py against the system's agent, where attempts have cgroups."""

import os

import pytest

from tests import chaos
from tests.systemd import image

ROUNDS = int(os.environ.get("CRONLITE_ROUNDS", "5"))


@pytest.mark.timeout(300 + 10 * ROUNDS)
def test_no_attempt_is_doubled_misreported_or_lost_without_cause(service):
    service.copy_in(chaos.__file__, "/root/chaos.py")
    print(service.run_for_long(f"{image.VENV}/bin/python /root/chaos.py {ROUNDS}"))
    scopes = "systemctl list-units --plain --no-legend 'cronlite-runner-*'"
    service.until(lambda: len(service.run(scopes).splitlines()) == 1)
    service.until(
        lambda: not service.run("find /sys/fs/cgroup -type d -path '*runner-*.scope/*-*'")
    )
