"""A failed backfill's repair, run as it is offered, finishes all that the backfill was to do."""

import shlex

import pytest


@pytest.fixture
def chain(rig):
    rig.add("extract", expression="0 1 * * *")
    rig.add("join", depends_on=["extract"])
    rig.add("report", depends_on=["join"])
    return rig


@pytest.mark.parametrize(
    ("job", "reach", "done"),
    [
        ("report", {"upstream": True}, ["extract", "join", "report"]),
        ("extract", {"downstream": True}, ["extract", "join", "report"]),
        ("join", {}, ["extract", "join"]),
        ("extract", {}, ["extract"]),
    ],
)
def test_the_repair_of_a_backfill_reaches_as_far_as_is_needed(chain, job, reach, done):
    begun = chain.backfill(job, "2027-02-01", "2027-02-10", **reach)
    while chain.busy():
        chain.finish("extract", 1)

    repair = chain.reports.backfill(begun["id"])["repair"]
    _, verb, name, _, first, _, last, *flags = shlex.split(repair)
    assert verb == "backfill"
    again = chain.backfill(name, first, last, **{flag[2:]: True for flag in flags})
    chain.finish_all()

    assert chain.reports.backfill(again["id"])["repair"] is None
    for each in ("extract", "join", "report"):
        assert chain.states(each) == ["success"] * 10 * (each in done)
