"""Who may change a job, and that a refusal changes nothing."""

from pathlib import Path

import pytest

from cronlite.errors import ConflictError, InvalidError
from cronlite.jobs.job import Job, Pool


def job(name, **keys):
    return Job(name=name, **{"command": "true", **keys})


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "jobs.toml"
    path.touch()
    return str(path)


def names(rig):
    return rig.reports.job_names()


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"user": "no-such-user"}, "no-such-user"),
        ({"working_dir": "/no/such/folder"}, "/no/such/folder"),
        ({"depends_on": ["god"]}, "did you mean 'good'"),
        ({"depends_on": ["bad"]}, "cycle"),
        ({"pool": "api"}, r"\[pools.api\]"),
        ({"notify": {"to": ["pager"]}}, "no target is named 'pager'"),
    ],
)
def test_one_bad_job_refuses_the_whole_set_and_the_store_stays_writable(rig, keys, cause):
    with pytest.raises(InvalidError, match=cause):
        rig.service.add_jobs([job("good"), job("bad", **keys)], "tester")
    assert names(rig) == []
    rig.add("good")
    assert names(rig) == ["good"]


def test_apply_makes_a_files_jobs_match_it_and_leaves_the_others(rig, source):
    rig.add("by-hand")
    rig.service.apply(source, [job("kept"), job("edited"), job("dropped")], {}, "tester")
    wanted = [job("kept"), job("edited", command="false"), job("new")]
    preview = rig.service.apply(source, wanted, {}, "tester", dry_run=True)
    assert "dropped" in names(rig)
    plan = rig.service.apply(source, wanted, {}, "tester")
    assert plan == preview | {"dry_run": False}
    assert {(each["job"], each["action"], *each["keys"]) for each in plan["changes"]} == {
        ("edited", "change", "command"),
        ("new", "add"),
        ("dropped", "remove"),
    }
    assert names(rig) == ["by-hand", "edited", "kept", "new"]
    assert rig.service.apply(source, wanted, {}, "tester")["changes"] == []


def test_a_files_job_can_only_be_paused_elsewhere_and_the_pause_survives_apply(rig, source):
    rig.service.apply(source, [job("owned")], {}, "tester")
    for attempt in (
        lambda: rig.service.edit_job("owned", {"command": "false"}, "tester"),
        lambda: rig.service.remove_job("owned", "tester"),
        lambda: rig.service.apply("/other.toml", [job("owned")], {}, "tester"),
    ):
        with pytest.raises(ConflictError, match=source):
            attempt()
    rig.service.pause(["owned"], "tester")
    rig.restart()
    seen = []
    for in_file in (False, True, False):
        rig.service.apply(source, [job("owned", command="new", paused=in_file)], {}, "tester")
        seen.append(rig.reports.job("owned")["paused"])
    assert seen == [True, True, False]


def test_a_files_pause_holds(home, tmp_path):
    path = tmp_path / "jobs.toml"
    path.write_text(
        'defaults = { command = "true", tags = ["t"] }\n[jobs]\nlive = {}\nretired.paused = true'
    )
    home.client.apply(path)
    home.cli("pause", "--tag", "t")
    done = home.cli("resume", "--tag", "t")
    assert (done.stdout, "retired" in done.stderr) == ("Resumed live.\n", True)
    for attempt in (["resume", "retired"], ["edit", "retired", "--no-paused"]):
        assert "says `paused = true`" in home.cli(*attempt, status=1).stderr
    assert [job["name"] for job in home.client.jobs(paused=True)["jobs"]] == ["retired"]
    path.unlink()
    assert "retired" in home.cli("resume", "--tag", "t").stdout


def test_a_job_that_runs_against_its_files_pause_shows_as_drift(rig, source):
    wanted = [job("retired", paused=True)]
    rig.service.apply(source, wanted, {}, "tester")
    Path(source).unlink()
    rig.service.resume(["retired"], "tester")
    [change] = rig.service.apply(source, wanted, {}, "tester")["changes"]
    assert (change["keys"], rig.reports.job("retired")["paused"]) == (["paused"], True)


def test_a_moved_file_takes_its_jobs_along(rig, source):
    rig.service.apply(source, [job("owned", pool="api")], {"api": Pool(slots=1)}, "tester")
    moved = str(Path(source).rename(f"{source}.moved"))
    rig.service.apply(moved, [job("owned", pool="api")], {"api": Pool(slots=2)}, "tester")
    assert rig.reports.job("owned")["source"] == moved


def test_a_pool_in_use_cannot_be_dropped(rig, source):
    rig.service.apply(source, [], {"api": Pool(slots=1)}, "tester")
    rig.add("user", pool="api")
    with pytest.raises(ConflictError, match="'user' uses it"):
        rig.service.apply(source, [], {}, "tester")


def test_jobs_d_is_one_set_and_a_bad_one_keeps_the_stored_jobs(rig):
    folder = Path(rig.places.jobs_dir)
    folder.mkdir()
    (folder / "a.toml").write_text('[jobs.child]\ncommand = "true"\ndepends_on = ["parent"]\n')
    (folder / "b.toml").write_text('[jobs.parent]\ncommand = "true"\n')
    rig.service.reload("tester")
    (folder / "b.toml").unlink()
    with pytest.raises(ConflictError, match="'child' depends on it"):
        rig.service.reload("tester")
    assert names(rig) == ["child", "parent"]
    assert "parent" in str(rig.reports.status()["problems"])
    (folder / "a.toml").unlink()
    rig.service.reload("tester")
    assert names(rig) == []
    assert "parent" not in str(rig.reports.status()["problems"])
