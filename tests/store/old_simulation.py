"""Runs under 0.1.0: leave a simulated store unfinished, and print what that release shows of it.

python old_simulation.py FOLDER SEED
"""

import json
import sys

from tests.scheduler.simulation import Simulation

folder, seed = sys.argv[1], int(sys.argv[2])
old = Simulation(folder, seed)
old.drain = old.check_records = lambda: None
old.run(150 + seed % 7 * 50)
ids = [run_id for (run_id,) in old.query("SELECT id FROM runs")]
shown = {
    "runs": [old.reports.run(run_id) for run_id in ids],
    "backfills": old.reports.backfills(limit=500)["backfills"],
    "members": old.query("SELECT backfill_id, id FROM runs WHERE backfill_id"),
    "run_history": old.query("SELECT * FROM run_history ORDER BY id"),
    "alerts": old.query("SELECT * FROM alerts ORDER BY id"),
    "now": old.now,
    "workers": old.settings.workers,
    "running": {f"{run} {number}": each.job for (run, number), each in old.running.items()},
    "killed": old.killed,
    "started": list(old.started),
    "parallel": list(old.parallel),
}
old.stop()
json.dump(shown, sys.stdout)
