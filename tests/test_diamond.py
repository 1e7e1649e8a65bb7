"""A diamond on a live two-second schedule, one of whose parents is slow and sometimes fails."""

from collections import Counter
from datetime import datetime

from tests.harness import wait_for

PARENTS = {"top": [], "quick": ["top"], "slow": ["top"], "bottom": ["quick", "slow"]}
SIGN = 'echo "$CRONLITE_JOB $CRONLITE_LOGICAL_TIME" >> "$CRONLITE_HOME/ledger"'
# Of every three slots, one outlasts the next, one fails at once, and one succeeds at once.
MOODY = 'case $(($(date -d "$CRONLITE_LOGICAL_TIME" +%s) / 2 % 3)) in 0) sleep 3;; 1) exit 1;; esac'


def instant(text):
    return datetime.fromisoformat(text).timestamp()


def test_each_node_and_slot_has_one_record_and_runs_only_on_that_slots_successes(agent):
    agent.client.add_jobs(
        {
            "name": name,
            "command": f"{SIGN}; {MOODY}" if name == "slow" else SIGN,
            "overlap": "allow",
            **({"depends_on": parents} if parents else {"expression": "*/2 * * * * *"}),
        }
        for name, parents in PARENTS.items()
    )

    def six_settled_slots():
        runs = agent.runs()
        first = min((instant(run["logical_time"]) for run in runs), default=0)
        early = [run for run in runs if instant(run["logical_time"]) < first + 12]
        settled = all(run["state"] not in ("waiting", "running") for run in early)
        return len(early) < len(runs) and settled and early

    early = wait_for(six_settled_slots)
    first = int(instant(early[-1]["logical_time"]))
    slots = range(first, first + 12, 2)
    records = {(run["job"], instant(run["logical_time"])): run for run in early}
    assert len(early) == len(records)
    assert records.keys() == {(job, slot) for job in PARENTS for slot in slots}

    for slot in slots:
        fails = slot // 2 % 3 == 1
        assert [records[job, slot]["state"] for job in PARENTS] == [
            *("success", "success"),
            *(("failed", "blocked") if fails else ("success", "success")),
        ]
    for (job, slot), run in records.items():
        for attempt in run["attempts"]:
            parents = [records[parent, slot] for parent in PARENTS[job]]
            used = agent.client.run(run["id"])["upstream"]
            assert {each["id"] for each in used} == {parent["id"] for parent in parents}
            assert all(instant(p["finished_at"]) <= instant(attempt["started_at"]) for p in parents)

    lines = map(str.split, (agent.path / "ledger").read_text().splitlines())
    signed = Counter((job, instant(time)) for job, time in lines if instant(time) < slots.stop)
    assert signed == {key: 1 for key, run in records.items() if run["state"] != "blocked"}
