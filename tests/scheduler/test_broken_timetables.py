"""A job whose calendar or zone has gone stops no other job, and an edit mends it."""

import shutil
import zoneinfo
from contextlib import suppress

import pytest

from cronlite import zones
from cronlite.agent.host_zones import follow_calendars, follow_zones
from cronlite.errors import InvalidError


@pytest.fixture
def calendar(tmp_path):
    path = tmp_path / "closed.txt"
    path.write_text("2027-12-25\n")
    return path


@pytest.fixture
def drop_zone(tmp_path):
    """Makes the zone Test/Gone, and gives the call that removes it as an upgrade of tzdata may."""
    folder = tmp_path / "zones" / "Test"
    folder.mkdir(parents=True)
    shutil.copy("/usr/share/zoneinfo/Asia/Tokyo", folder / "Gone")
    before = zoneinfo.TZPATH
    zoneinfo.reset_tzpath([*before, folder.parent])
    zones.forget_zones()

    def drop():
        shutil.rmtree(folder)
        zones.forget_zones()

    yield drop
    zoneinfo.reset_tzpath(before)
    zones.forget_zones()


def test_an_edit_mends_a_job_whose_calendar_has_moved(rig, calendar):
    rig.add("books", expression="0 * * * *", calendar=str(calendar))
    rig.add("report", expression="30 3 * * *", depends_on=["books"])
    rig.go("01:30", finishing=True)
    moved = calendar.rename(calendar.with_name("moved.txt"))
    rig.service.reload("tester")
    rig.go("02:30")
    rig.service.edit_job("books", {"calendar": str(moved)}, "tester")
    rig.go("03:30", finishing=True)
    assert rig.states("books") == ["success"] * 3
    assert rig.states("report") == ["success"]


@pytest.mark.parametrize("on_holiday", ["skip", "next"])
def test_an_edit_mends_a_job_whose_calendar_ran_out_during_downtime(make_rig, on_holiday):
    rig = make_rig("2100-12-28T00:00:00+00:00")
    rig.add("books", expression="0 12 * * *", calendar="US", on_holiday=on_holiday, catch_up="none")
    rig.restart("2101-01-04T00:00")
    rig.service.reload("tester")
    rig.service.edit_job("books", {"calendar": None, "on_holiday": "skip"}, "tester")
    rig.go("12:00")
    assert rig.busy() == ["books"]


def test_a_backfill_stops_when_its_jobs_calendar_goes(rig, calendar):
    rig.add("books", expression="* * * * *", calendar=str(calendar), catch_up="none")
    rig.restart("05:00")
    backfill = rig.backfill("books", "01:00", "01:10")
    calendar.unlink()
    follow_calendars(rig.coordinator)
    rig.finish_all()
    view = rig.reports.backfill(backfill["id"])
    assert (view["state"], "closed.txt" in view["reason"]) == ("failed", True)


def test_the_clock_can_go_back_over_a_job_whose_calendar_has_gone(rig, calendar):
    rig.add("books", expression="* * * * *", calendar=str(calendar), catch_up="none")
    rig.add("other", expression="0 2 * * *", catch_up="none")
    rig.restart("05:00")
    calendar.unlink()
    follow_calendars(rig.coordinator)
    rig.jump("01:00")
    rig.go("02:00")
    assert rig.busy() == ["other"]


def test_all_is_kept_of_a_job_whose_dependents_needs_cannot_be_found(rig, calendar):
    rig.add("books", expression="0 * * * *", calendar=str(calendar))
    rig.add("report", depends_on=["books"])
    rig.go("01:00", finishing=True)
    calendar.unlink()
    follow_calendars(rig.coordinator)
    assert rig.coordinator.scheduler.oldest_needed("books") <= rig.last("books").logical_time


def test_jobs_whose_zone_has_gone_fail_by_name_and_can_be_paused(drop_zone, rig):
    keys = {"timezone": "Test/Gone", "ends_at": "2030-01-01", "max_retries": 1}
    rig.add("slotted", expression="0 * * * *", deadline="1m", **keys)
    rig.add("interval", expression="@after 1h", **keys)
    rig.add("boot", expression="@reboot", **keys)
    rig.add("other", expression="0 2 * * *")
    rig.go("01:00")
    drop_zone()
    rig.boot_id = "second boot"
    rig.restart()
    rig.finish("slotted", 1)
    rig.finish("interval", 1)
    rig.go("02:00")
    assert rig.busy() == ["other"]
    for job in ("slotted", "interval"):
        assert (rig.last(job).state, "Test/Gone" in rig.last(job).reason) == ("failed", True)
    assert ("missed", "boot") in rig.alerts()
    rig.service.pause(["slotted", "interval", "boot"], "tester")
    rig.service.resume(["interval"], "tester")
    rig.service.edit_job("interval", {"timezone": "UTC"}, "tester")
    rig.tick()
    assert rig.busy() == ["other", "interval"]


def test_the_hosts_zone_is_followed_though_it_parts_a_followers_upstreams(rig, monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    follow_zones(rig.coordinator)
    rig.add("fixed", expression="0 9 * * *")
    rig.add("local", expression="0 9 * * *", timezone=None)
    rig.add("both", depends_on=["fixed", "local"])
    monkeypatch.setenv("TZ", "Europe/Berlin")
    rig.service.reload("tester")
    rig.go("09:00", finishing=True)
    assert rig.slots_launched("local") == ["2027-03-01T09:00:00+01:00"]
    assert rig.states("both") == ["success"]
    rig.service.pause(["local"], "tester")


@pytest.mark.parametrize("day", ["0001-01-01", "0001-01-02", "1900-01-01"])
def test_a_backfill_of_the_far_past_runs_or_is_refused(rig, day):
    rig.add("job", expression="0 0 * * *", timezone="America/New_York")
    with suppress(InvalidError):
        rig.backfill("job", day, day)
    rig.finish_all()
    assert set(rig.states("job")) <= {"success"}
