"""Times attempts that have `systemd` properties. It runs inside a machine with a system agent."""

import json
import statistics
import subprocess
import time
from datetime import datetime

from cronlite import Client

ROUNDS = 40
COMMAND = ["date", "+%s.%N"]
SANDBOXES = {
    "plain": {"Description": "plain"},
    "sandboxed": {"ProtectSystem": "strict", "PrivateTmp": "yes", "NoNewPrivileges": "yes"},
}
QUIET_SECONDS = 0.05
"""Between starts, so that neither side is timed during the other's clean-up."""


def by_systemd_run(properties):
    flags = [f"--property={name}={value}" for name, value in properties.items()]
    began = time.time()
    printed = subprocess.check_output(["systemd-run", "-q", "--wait", "--pipe", *flags, *COMMAND])
    return float(printed) - began, time.time() - began


def by_cronlite(client, job):
    asked = time.time()
    run = client.trigger(job)
    time.sleep(QUIET_SECONDS * 3)  # A request would compete with the attempt for the CPU.
    [attempt] = client.wait(run["id"])["attempts"]
    began, ended = (
        datetime.fromisoformat(attempt[at]).timestamp() for at in ("started_at", "finished_at")
    )
    return float(attempt["tail"]) - began, ended - began, began - asked


def main():
    client, figures = Client(), {}
    for name, properties in SANDBOXES.items():
        client.add_job({"name": name, "command": COMMAND, "systemd": properties})
        times = {"systemd-run": [], "cronlite": []}
        for _ in range(ROUNDS):
            times["systemd-run"].append(by_systemd_run(properties))
            time.sleep(QUIET_SECONDS)
            times["cronlite"].append(by_cronlite(client, name))
            time.sleep(QUIET_SECONDS)
        figures[name] = {
            who: [statistics.median(each) for each in zip(*pairs, strict=True)]
            for who, pairs in times.items()
        }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
