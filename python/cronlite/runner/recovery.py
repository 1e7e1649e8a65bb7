"""What became of a dead runner's attempts."""

import time
from collections.abc import Collection

from cronlite.runner.cgroups import Cgroup, ScopeCgroup
from cronlite.runner.folder import RunnerFolder
from cronlite.runner.logs import log_end, log_size, read_log
from cronlite.runner.messages import Failure, Key, Launch
from cronlite.runner.output import TAIL_BYTES
from cronlite.runner.process_tree import ProcessTree
from cronlite.runs.attempts import Outcome


def kill_unwatched(folder: RunnerFolder, keys: Collection[Key]) -> None:
    """Kill whatever these attempts still have running, so that no retry runs beside them."""
    cgroup = folder.cgroup
    for key in keys:
        (Cgroup(ScopeCgroup(cgroup), key) if cgroup else ProcessTree(folder.name, key)).kill()


def without_status(key: Key, failure: Failure, detail: str, launch: Launch | None) -> Outcome:
    """The outcome of an attempt that no runner has reported on, with what its log holds."""
    outcome = Outcome(
        run_id=key[0], attempt=key[1], finished_at=time.time(), failure=failure, detail=detail
    )
    if failure == "lost" and launch and launch.log_path:
        try:
            outcome.output_bytes = end = log_end(launch.log_path)
            outcome.log_bytes = log_size(launch.log_path)
            tail = read_log(launch.log_path, max(end - TAIL_BYTES, 0), TAIL_BYTES)[0]
        except OSError:
            return outcome
        outcome.tail = tail.decode(errors="replace")
    return outcome
