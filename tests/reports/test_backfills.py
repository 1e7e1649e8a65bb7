"""A backfill's preview, and what becomes of one that failed."""

import pytest

from cronlite.errors import ConflictError


@pytest.fixture
def forked(host):
    """A pipeline with two last jobs, of which one has an upstream to itself."""
    host.add("load", expression="0 2 * * *")
    host.add("rates", expression="0 23 * * *")
    host.add("mail", depends_on=["load"])
    host.add("bill", expression="0 6 * * *", depends_on=["load", "rates"])
    return host


def plan(host, job, **options):
    return host.backfill(job, "2027-02-10", "2027-02-12", dry_run=True, **options)


@pytest.mark.parametrize("job", ["load", "rates", "mail", "bill"])
def test_a_whole_pipeline_is_filled_from_any_of_its_jobs(forked, job):
    shares = plan(forked, job, pipeline=True)["jobs"]
    assert {each["job"]: (each["first"][8:10], each["last"][8:10]) for each in shares} == {
        "load": ("10", "12"),
        "rates": ("09", "12"),
        "mail": ("10", "12"),
        "bill": ("10", "12"),
    }
    begun = forked.backfill(job, "2027-02-10", "2027-02-12", pipeline=True)
    forked.finish_all()
    ended = forked.reports.backfill(begun["id"])
    assert (ended["state"], ended["succeeded"]) == ("success", 13)


def test_a_preview_pages_and_warns(forked):
    whole = plan(forked, "load", pipeline=True)["runs"]
    assert plan(forked, "load", pipeline=True, offset=5, limit=3)["runs"] == whole[5:8]
    forked.service.pause(["mail"], "alice")
    begun = forked.backfill("load", "2027-02-01", "2027-02-05")
    warned = plan(forked, "load", downstream=True)
    load, bill, mail = warned["jobs"]
    assert (load["backfills"], bill["would_block"], mail["paused"]) == ([begun["id"]], 3, True)
    assert (warned["lacking"], len(warned["warnings"])) == (["rates"], 3)


def test_a_failed_backfill_is_repaired_once_all_that_it_was_to_run_has_succeeded(forked):
    number = forked.backfill("load", "2027-02-10", "2027-02-14", pipeline=True)["id"]
    for _ in range(3):
        forked.finish("load", 1)
    forked.finish_all()
    failed = forked.reports.backfill(number)
    assert failed["stopped_by_failures"] and failed["unrepaired"] >= 3
    assert failed["repair"].endswith(" --pipeline")

    forked.backfill("load", "2027-02-10", "2027-02-13", pipeline=True)
    forked.finish_all()
    partly = forked.reports.backfill(number)
    assert (partly["unrepaired"], partly["repaired"]) == (0, False)
    forked.backfill("load", "2027-02-10", "2027-02-14", pipeline=True)
    forked.finish_all()
    mended = forked.reports.backfill(number)
    assert (mended["state"], mended["repaired"], mended["repair"]) == ("failed", True, None)


def test_pruned_time_is_refused_with_the_option_that_allows_it(forked):
    with forked.coordinator.transaction() as db:
        db.execute("INSERT INTO pruned VALUES ('load', ?)", (forked.time("2027-02-11T00:00"),))
    with pytest.raises(ConflictError, match="--force") as refusal:
        plan(forked, "load")
    assert refusal.value.parameter["name"] == "force"
    assert "--" not in refusal.value.parameter["problem"]
