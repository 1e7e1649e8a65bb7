"""Times a job with `via` beside the bare launcher, in turns. Prints JSON.

python -m benches.launchers LAUNCHER...
"""

import json
import shlex
import statistics
import sys

from cronlite import Client

GIGABYTE = "head -c 1000000000 /dev/zero"


def measure(client, via, **keys):
    """Each is an attempt's duration, so both sides have the same cost of a start."""
    launcher = shlex.join(via)
    jobs = {
        "start": (60, {"via": via, "command": ":"}, [*via, "sh", "-c", ":"]),
        "gigabyte": (
            3,
            {"via": via, "command": GIGABYTE},
            f"{launcher} {GIGABYTE} | cat >/dev/null",
        ),
    }

    def duration(name):
        run = client.wait(client.trigger(name)["id"])
        assert run["state"] == "success", run["reason"]
        return run["duration"]

    figures = {}
    for name, (rounds, ours, bare) in jobs.items():
        client.add_job({"name": name, "journal_output": False, **ours, **keys})
        client.add_job({"name": f"bare-{name}", "command": bare, **keys})
        times = [(duration(name), duration(f"bare-{name}")) for _ in range(rounds)]
        figures[name] = [statistics.median(each) for each in zip(*times, strict=True)]
    return figures


if __name__ == "__main__":
    print(json.dumps(measure(Client(), sys.argv[1:], user="alice")))
