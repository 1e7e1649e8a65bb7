"""Where zone rules come from, and zones from other libraries."""

import os
import pickle
import shutil
import subprocess
import sys
import zoneinfo
from datetime import UTC, datetime, timedelta, tzinfo
from pathlib import Path

import dateutil.tz
import pytest
import pytz
import tzdata

from cronlite import Schedule, ScheduleError, ScheduleSet, next_run, zones

FILES = Path(tzdata.__file__).parent / "zoneinfo"
SUMMER = datetime(2027, 7, 1, tzinfo=UTC)
YEAR = datetime(2027, 1, 1, tzinfo=UTC), datetime(2028, 1, 1, tzinfo=UTC)


@pytest.fixture
def host(tmp_path, monkeypatch):
    """A stand-in for /etc/localtime."""
    monkeypatch.delenv("TZ", raising=False)
    monkeypatch.setattr(zones, "LOCALTIME_FILE", str(tmp_path / "localtime"))
    zones.forget_zones()
    yield tmp_path / "localtime"
    zoneinfo.reset_tzpath()
    zones.forget_zones()


def summer_offset(name):
    return next_run("0 12 * * *", SUMMER, name).isoformat()[19:]


def test_the_host_s_zone_is_named_by_its_link(host):
    host.symlink_to(FILES / "Asia/Kolkata")
    assert zones.host_zone() == "Asia/Kolkata"
    assert next_run("@daily").isoformat().endswith("T00:00:00+05:30")


def test_a_nameless_copy_works_and_pickles(host):
    shutil.copy(FILES / "Europe/Berlin", host)
    found = next_run("0 12 * * *", SUMMER, zones.host_zone())
    assert pickle.loads(pickle.dumps(found)).isoformat() == "2027-07-01T12:00:00+02:00"


@pytest.mark.parametrize(
    ("setting", "offset"),
    [
        ("America/New_York", "-04:00"),
        (":Asia/Tokyo", "+09:00"),
        (f":{FILES}/Asia/Tokyo", "+09:00"),
        ("CET-1CEST,M3.5.0,M10.5.0/3", "+02:00"),
        ("AAA3BBB", "-02:00"),
        ("UTC+3", "-03:00"),
        ("", "+00:00"),
        ("No/Such", "+00:00"),
        ("AA3", "+00:00"),
    ],
)
def test_tz_is_read_as_the_c_library_reads_it(host, monkeypatch, setting, offset):
    monkeypatch.setenv("TZ", setting)
    assert summer_offset(zones.host_zone()) == offset


@pytest.mark.parametrize(
    "rule",
    [
        "<-03>3<-02>",
        "AAA3BBB2",
        "AAA3BBB1:30",
        "<+0330>-3:30",
        "AAA3BBB,J60,J300",
        "AAA-10BBB,M10.1.0,M4.1.0/3",
        "<-02>2<-01>,M3.5.0/-1,M10.5.0/26",
    ],
)
def test_a_rule_in_tz_agrees_with_the_c_library(host, monkeypatch, rule):
    monkeypatch.setenv("TZ", rule)
    runs = Schedule("@every 1d", zones.host_zone(), anchor=17 * 3600).between(
        YEAR[0], datetime(2029, 1, 1, tzinfo=UTC)
    )
    instants = range(int(YEAR[0].timestamp()) + 17 * 3600, 2**31, 86_400)[: len(runs)]
    stamps = "".join(f"@{instant}\n" for instant in instants)
    theirs = subprocess.check_output(["date", "-f-", "-Iseconds"], input=stamps, text=True)
    assert [run.isoformat() for run in runs] == theirs.split() != []


@pytest.mark.parametrize(
    "rule",
    ["AAA3BBB,59,299", "AAA3BBB,J59,J299", "AAA3BBB,J1/0,J365/25", "AAA3BBB,M3.2.0", "AAA25"],
)
def test_a_rule_that_would_be_misread_is_refused_and_never_taken_for_utc(host, monkeypatch, rule):
    monkeypatch.setenv("TZ", rule)
    with pytest.raises(ScheduleError, match="in TZ is not supported"):
        next_run("@daily")


def test_a_host_without_a_zone_is_in_utc(host):
    assert zones.host_zone() == "UTC"


def test_changed_rules_are_read_after_forgetting(host):
    zoneinfo.reset_tzpath([host.parent])
    shutil.copy(FILES / "Asia/Tokyo", host.parent / "Island")
    assert summer_offset("Island") == "+09:00"
    shutil.copy(FILES / "Asia/Kolkata", host.parent / "Island")
    zones.forget_zones()
    assert summer_offset("Island") == "+05:30"


def test_a_host_without_zone_files_uses_the_bundled_ones():
    code = "import cronlite; print(cronlite.next_run('0 9 1 7 *', tz='Europe/Berlin'))"
    environment = os.environ | {"PYTHONTZPATH": ""}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment).endswith(
        b"+02:00\n"
    )


@pytest.mark.parametrize(
    ("name", "nearest"),
    [
        ("Europe/Berln", "Europe/Berlin"),
        ("new york", "America/New_York"),
        ("utc", "UTC"),
        ("UTC+2", None),
        ("../zoneinfo/UTC", "?"),
        ("/etc/localtime", "?"),
        ("right/UTC", "?"),
        ("", None),
    ],
)
def test_an_unknown_zone_is_refused_with_the_nearest_name(name, nearest):
    with pytest.raises(ScheduleError) as refusal:
        Schedule("@daily", name)
    assert refusal.value.code == "unknown_zone"
    assert nearest in ("?", refusal.value.replacement)


@pytest.mark.parametrize("kept", [60, -1])
def test_a_damaged_zone_file_is_named(host, kept):
    zoneinfo.reset_tzpath([host.parent])
    (host.parent / "Island").write_bytes((FILES / "Asia/Tokyo").read_bytes()[:kept])
    with pytest.raises(ScheduleError, match="Island is damaged"):
        Schedule("@daily", "Island")


@pytest.mark.parametrize("load", [dateutil.tz.gettz, pytz.timezone, zoneinfo.ZoneInfo.no_cache])
@pytest.mark.parametrize("text", ["30 2 * * *", "*/30 2 * * 0", "@every 7h"])
def test_any_library_s_tzinfo_gives_the_same_runs(load, text):
    zone = load("Europe/Berlin")
    expected = [run.isoformat() for run in Schedule(text, "Europe/Berlin").between(*YEAR)]
    runs = Schedule(text).between(*(end.astimezone(zone) for end in YEAR))
    assert [run.isoformat() for run in runs] == expected
    assert [Schedule(text).previous_run(run).isoformat() for run in runs[1:]] == expected[:-1]
    assert [run.isoformat() for run in ScheduleSet([text], [zone]).due(*YEAR).times] == expected


def test_another_library_s_tzinfo_works_at_the_ends_of_time():
    east, west = dateutil.tz.gettz("Asia/Tokyo"), dateutil.tz.gettz("America/Lima")
    assert Schedule("@hourly", east).next_run(datetime.min).hour == 1
    assert Schedule("@hourly", west).previous_run(datetime.max).hour == 23


def test_a_tzinfo_s_own_failure_reaches_the_caller():
    class Broken(tzinfo):
        def utcoffset(self, moment):
            return timedelta(0)

    with pytest.raises(NotImplementedError):
        next_run("@daily", SUMMER, Broken())
