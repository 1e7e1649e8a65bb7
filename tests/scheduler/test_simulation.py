import pytest

from tests.scheduler.simulation import simulate


@pytest.mark.parametrize("seed", [*range(10), 349, 635, 683, 1205])
def test_no_run_is_lost_doubled_or_left_hanging(seed):
    assert simulate(seed) > 0
