"""What a new user does first, with an installed `cronlite` and nothing of the checkout."""

import json
import os
import subprocess


def run_first_job(cronlite, folder):
    home = folder / "state"
    home.mkdir()
    (home / "config.toml").write_text(f"[targets.file]\ncommand = 'cat > {folder}/alert'\n")
    environment = {"PATH": os.defpath, "HOME": str(folder), "CRONLITE_HOME": str(home)}

    def run(*arguments):
        result = subprocess.run(
            [cronlite, *arguments], cwd=folder, env=environment, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    assert "Every 15 minutes" in run("explain", "*/15 9-17 * * MON-FRI")
    assert "doctor" in run("--help")
    run("add", "backup", "0 2 * * *", "echo saved > backup.sql")
    run("trigger", "backup")
    assert (folder / "backup.sql").read_text() == "saved\n"
    assert [run["state"] for run in json.loads(run("history", "--json"))["runs"]] == ["success"]
    run("alert", "file")
    assert (folder / "alert").read_text()
