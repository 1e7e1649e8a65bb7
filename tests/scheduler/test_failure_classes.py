"""What the agent does about a class of failure, beyond the arithmetic of its delays."""

import pytest


@pytest.mark.parametrize(("max_retries", "state"), [(0, "failed"), (1, "retrying")])
def test_the_retry_policy_decides_about_a_lost_attempt(rig, max_retries, state):
    rig.add("job", max_retries=max_retries)
    rig.service.trigger("job", "tester")
    rig.finish("job", None, failure="lost")
    assert rig.states("job") == [state]


def test_a_full_disk_is_not_retried_and_alerts_before_any_streak(rig):
    rig.add("job", retry_strategy="auto", notify={"after": 5})
    rig.service.trigger("job", "tester")
    rig.finish("job", 1, failure="disk_full")
    assert rig.states("job") == ["failed"]
    assert rig.alerts() == [("failure", "job")]
