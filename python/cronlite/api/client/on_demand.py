"""Starting an agent on demand, for a command that starts runs and found no agent listening."""

import os
import subprocess
import sys
import tempfile
import threading

from cronlite.agent.locks import is_held
from cronlite.errors import UnavailableError
from cronlite.places import Places


class OnDemandAgent:
    def __init__(self, places: Places) -> None:
        self._places = places
        self._error = ""
        self._ended = threading.Event()
        if is_held(places):  # An agent is on its way up or down, or a command is writing.
            self._ended.set()
            return
        env = {name: value for name, value in os.environ.items() if name != "CRONLITE_HOME"}
        if places.scope == "home":
            env["CRONLITE_HOME"] = places.state_dir
        scope = ["--user"] if places.scope == "user" else []
        command = [sys.executable, "-m", "cronlite", *scope, "start", "--on-demand"]
        threading.Thread(target=self._run, args=(command, env), daemon=True).start()

    def is_starting(self) -> bool:
        """Whether it may yet listen. Raises if it could not start and no other agent has."""
        if not self._ended.is_set():
            return True
        if self._error and not is_held(self._places):
            raise UnavailableError(f"cannot start an agent for this command: {self._error}")
        return False

    def _run(self, command: list[str], env: dict[str, str]) -> None:
        try:
            # Not a pipe: the agent outlives this process, and must not hold its streams either.
            with tempfile.TemporaryFile() as errors:
                status = subprocess.call(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=errors,
                    cwd="/",
                    env=env,
                    start_new_session=True,
                )
                if status:
                    errors.seek(0)
                    message = errors.read(4096).decode(errors="replace").strip()
                    self._error = message or f"it ended with status {status}"
        except OSError as error:
            self._error = str(error)
        finally:
            self._ended.set()
