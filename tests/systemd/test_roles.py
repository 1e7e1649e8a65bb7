"""Second accounts at the system's agent, with nothing but their names in its files."""

SETTINGS = 'port = 8080\n[access]\nread = ["@staff"]\n'


def test_naming_an_account_is_all_that_it_takes(service):
    def refusal(command, user="bob"):
        done = service.attempt(f"cronlite {command}", user=user)
        assert done.returncode == 1, done.stdout + done.stderr
        return done.stderr

    service.run("cronlite add roots @yearly 'echo $USER' --env KEY=hush")
    assert "sudo cronlite" in refusal("list")

    service.run("echo '@yearly echo mine' | crontab -u bob -")
    service.run("cronlite import /var/spool/cron/crontabs")
    [job] = service.json("cronlite list --json", user="bob")["jobs"]
    assert "mine" in service.run(f"SUDO_USER=alice cronlite trigger {job['name']}", user="bob")
    assert service.runs(job["name"])[0]["attempts"][0]["actor"] == "bob"
    assert "no job is named 'roots'" in refusal("trigger roots")
    assert "only for the agent's owner" in refusal(f"edit {job['name']} --command id")
    assert "sudo cronlite" in refusal("backup copy.db")
    assert "gives alice no role" in refusal("list", user="alice")
    assert not service.exists("/home/bob/.local/state/cronlite")

    service.write("/etc/cronlite/config.toml", SETTINGS)
    service.run("usermod --append --groups staff alice; systemctl restart cronlite.socket cronlite")
    shown = service.run("cronlite show roots; cronlite status; cronlite export", user="alice")
    assert "KEY" in shown
    assert "hush" not in shown
    assert "needs the role operate" in refusal("trigger roots", user="alice")
    assert ":8080/#login=" in service.run("cronlite ui", user="alice")

    service.run("cronlite --user add hers @yearly true", user="alice")
    assert "roots" not in service.run("cronlite list", user="alice")
    assert "roots" in service.run("cronlite --system list", user="alice")

    token = service.run("cronlite token prometheus --role metrics")
    scrape = f"curl --silent --header 'Authorization: Bearer {token}' http://127.0.0.1:8080"
    assert 'job_name="roots"' in service.run(f"{scrape}/metrics", user="bob")
    assert service.json(f"{scrape}/api/v1/jobs", user="bob")["status"] == 403

    service.run("systemctl stop cronlite.socket cronlite")
    assert "does not answer" in refusal("--system list")
