"""What all tests share: the built wheel, and the rule that CI skips nothing."""

import os

import pytest

from tests.cases import SHARED_CASES
from tests.packaging.artifacts import wheel_in
from tests.store import first_release

if not SHARED_CASES.is_dir():
    collect_ignore_glob = ["*/test_shared_*.py"]
if not first_release.is_available():
    collect_ignore = ["store/test_first_release.py"]

pytest_plugins = ["tests.harness", "tests.faults", "tests.scheduler.rig", "tests.store.disks"]


@pytest.fixture(scope="session")
def shared_scratch(tmp_path_factory):
    """One temporary folder for all the processes of this test run."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if "PYTEST_XDIST_WORKER" in os.environ else own


@pytest.fixture(scope="session")
def wheel(shared_scratch):
    return wheel_in(shared_scratch)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return refuse_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return refuse_skip_in_ci((yield))


def refuse_skip_in_ci(report):
    if report.skipped and os.environ.get("CI") == "true" and not hasattr(report, "wasxfail"):
        _, _, reason = report.longrepr
        report.outcome = "failed"
        report.longrepr = f"CI must run every test, but this one could not. {reason}"
    return report
