import json
import os
import subprocess
import sys

import pytest


class Cronlite:
    """The real command, on a store of its own."""

    def __init__(self, folder):
        self.folder = folder
        self.home = folder / "home"

    def attempt(self, *arguments, input=""):
        env = {**os.environ, "CRONLITE_HOME": str(self.home), "TZ": "UTC"}
        env.pop("SUDO_USER", None)
        result = subprocess.run(
            [sys.executable, "-m", "cronlite", *map(str, arguments)],
            cwd=self.folder,
            env=env,
            input=input,
            capture_output=True,
            text=True,
        )
        assert "Traceback" not in result.stderr, result.stderr
        return result

    def __call__(self, *arguments, input=""):
        result = self.attempt(*arguments, input=input)
        assert result.returncode == 0, result.stdout + result.stderr
        return result

    def json(self, *arguments, input=""):
        return json.loads(self(*arguments, "--json", input=input).stdout)

    def stored(self):
        return {job["name"]: job for job in self.json("export")["jobs"]}


@pytest.fixture
def cronlite(tmp_path):
    return Cronlite(tmp_path)


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        path.chmod(0o644)
        return path

    return write
