"""Second accounts at the system's agent, with nothing but their names in its files."""

import json

SETTINGS = 'port = 8080\n[access]\nread = ["@staff"]\n'


def test_naming_an_account_is_all_that_it_takes(packaged):
    host = packaged

    def refusal(command, user="bob"):
        done = host.attempt(f"cronlite {command}", user=user)
        assert done.returncode == 1, done.stdout + done.stderr
        return done.stderr

    def socket_finding():
        checks = json.loads(host.attempt("cronlite doctor --json").stdout)["checks"]
        return next(each["state"] for each in checks if each["check"] == "socket")

    host.run("cronlite add roots @yearly 'echo $USER' --env KEY=hush")
    assert "sudo cronlite" in refusal("list")

    host.run("echo '@yearly echo mine' | crontab -u bob -")
    host.run("cronlite import /var/spool/cron/crontabs")
    [job] = host.json("cronlite list --json", user="bob")["jobs"]
    assert "mine" in host.run(f"SUDO_USER=alice cronlite trigger {job['name']}", user="bob")
    assert host.runs(job["name"])[0]["attempts"][0]["actor"] == "bob"
    assert "no job is named 'roots'" in refusal("trigger roots")
    assert "only for the agent's owner" in refusal(f"edit {job['name']} --command id")
    assert "sudo cronlite" in refusal("backup copy.db")
    assert "gives alice no role" in refusal("list", user="alice")
    assert not host.exists("/home/bob/.local/state/cronlite")
    assert socket_finding() == "ok"
    host.run("chmod 600 /run/cronlite/api.sock")
    assert socket_finding() == "warning"

    host.write("/etc/cronlite/config.toml", SETTINGS)
    host.run("usermod --append --groups staff alice; systemctl restart cronlite.socket cronlite")
    shown = host.run("cronlite show roots; cronlite status; cronlite export", user="alice")
    assert "KEY" in shown
    assert "hush" not in shown
    assert "needs the role operate" in refusal("trigger roots", user="alice")
    assert ":8080/#login=" in host.run("cronlite ui", user="alice")

    host.run("cronlite --user add hers @yearly true", user="alice")
    assert "roots" not in host.run("cronlite list", user="alice")
    assert "roots" in host.run("cronlite --system list", user="alice")

    token = host.run("cronlite token prometheus --role metrics")
    scrape = f"curl --silent --header 'Authorization: Bearer {token}' http://127.0.0.1:8080"
    assert 'job_name="roots"' in host.run(f"{scrape}/metrics", user="bob")
    assert host.json(f"{scrape}/api/v1/jobs", user="bob")["status"] == 403

    host.run("systemctl stop cronlite.socket cronlite")
    assert "does not answer" in refusal("--system list")

    # Started by hand, the agent makes the socket and its folder itself, whatever its umask.
    host.run("rm -r /run/cronlite; umask 077; cronlite start >/dev/null 2>&1 &")
    host.until(lambda: host.attempt("cronlite --system list", user="alice").returncode == 0)
    assert "mine" in host.run(f"cronlite trigger {job['name']}", user="bob")
    assert "needs the role operate" in refusal("--system trigger roots", user="alice")
