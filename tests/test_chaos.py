"""Kills, stalls, limits, lost folders and restores. `make test-chaos` does 200 rounds."""

import os

import pytest

from tests.chaos import Chaos

ROUNDS = int(os.environ.get("CRONLITE_ROUNDS", "10"))


@pytest.mark.timeout(300 + 10 * ROUNDS)
def test_no_attempt_is_doubled_misreported_or_lost_without_cause(home):
    print(Chaos(home, home.path, ROUNDS).run(ROUNDS))
