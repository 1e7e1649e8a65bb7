"""Commands work with no agent, and the on-demand agent that some start fires no schedule."""

import shutil

from cronlite.agent.locks import is_held
from tests.harness import wait_for


def test_an_owner_fires_no_schedule_and_exits_when_idle(home):
    home.add("tick", expression="* * * * * *")
    home.add("slow", "sleep 1.5")
    assert home.run("slow")["state"] == "success"
    wait_for(lambda: not is_held(home.places), "the on-demand agent to exit")
    assert home.runs("tick") == []


def test_an_owner_gives_way_to_a_real_agent_which_takes_over_its_runs(home, tmp_path):
    gate = tmp_path / "gate"
    home.add("slow", f"until [ -e {gate} ]; do sleep 0.05; done; echo through")
    run = home.client.trigger("slow")
    home.start()
    gate.touch()
    attempts = home.client.wait(run["id"])["attempts"]
    assert [(each["exit_code"], each["tail"]) for each in attempts] == [(0, "through\n")]


def test_the_agent_follows_a_change_of_the_hosts_zone(home, tmp_path):
    localtime = tmp_path / "etc" / "localtime"
    localtime.parent.mkdir()
    shutil.copy("/usr/share/zoneinfo/UTC", localtime)
    home.env["TZ"] = f":{localtime}"
    home.start().add("local", expression="0 9 * * *")
    assert home.client.job("local")["next_run"].endswith("T09:00:00+00:00")
    shutil.copy("/usr/share/zoneinfo/Asia/Kolkata", localtime)
    wait_for(lambda: home.client.job("local")["next_run"].endswith("T09:00:00+05:30"))
