"""`wait_for.path` with a glob, `settle` and a date's format."""

from tests.harness import wait_for


def waiting(drop, path, **keys):
    drop.home.add(
        "load", wait_for={"path": path, "every": 0.05, **keys}, working_dir=str(drop.root)
    )
    return drop.home.client.trigger("load")


def last_look(drop, run):
    return drop.home.client.run(run["id"])["sensor_output"]


def test_a_glob_with_the_slots_date_in_another_format(drop):
    drop.put("sales_19990101_1.csv")
    run = waiting(drop, "in/sales_${CRONLITE_LOGICAL_DATE:%Y%m%d}_*.csv")
    day = run["logical_date"].replace("-", "")
    wait_for(lambda: last_look(drop, run) is not None)
    assert drop.home.runs("load")[0]["reason"] == f"waiting for sensor path in/sales_{day}_*.csv"
    drop.put(f"sales_{day}_1.csv")
    drop.home.wait_for_run("load", "success")


def test_a_plain_path_takes_a_format_too(drop):
    run = waiting(drop, "in/${CRONLITE_LOGICAL_TIME:%Y/%H}/done")
    drop.put(f"{run['logical_time'][:4]}/{run['logical_time'][11:13]}/done")
    drop.home.wait_for_run("load", "success")
    assert drop.watcher_pids() == []


def test_settle_waits_for_every_match_and_for_its_writer(drop):
    drop.put("part1")
    with (drop.folder / "part2").open("w"):
        run = waiting(drop, "in/part?", settle=0.1, every=3600)
        wait_for(lambda: "part2 is open for writing" in (last_look(drop, run) or ""))
    drop.home.wait_for_run("load", "success")

    drop.home.client.edit_job("load", {"wait_for": {"settle": 3600}})
    run = drop.home.client.trigger("load")
    wait_for(lambda: "yet to settle" in (last_look(drop, run) or ""))
    assert drop.home.client.cancel(run["id"])["state"] == "cancelled"


def test_a_delivery_can_wait_for_its_companion(drop):
    drop.add(wait_for={"path": "$CRONLITE_FILE.done", "every": 0.05})
    drop.put("a*\udcff.csv")
    drop.put("ab\udcff.csv.done")
    run = drop.home.wait_for_run("ingest", "waiting")
    wait_for(lambda: last_look(drop, run) is not None)
    drop.put("a*\udcff.csv.done")
    assert wait_for(drop.ran) == ["a*\udcff.csv=whole"]
