"""Debian's cron runs some crontabs; imported, each line must see the same under cronlite."""

import json

# Stands in for the shell, or is run by it, and records what it was given.
WITNESS = """#!/usr/bin/python3 -I
import json, os, sys
label = sys.argv[-1].split()[-1]
with open("/proc/self/environ") as file:
    env = dict(entry.split("=", 1) for entry in file.read().split("\\0") if entry)
seen = dict(argv=sys.argv[1:], stdin=sys.stdin.read(), cwd=os.getcwd(), env=env,
            uid=os.getuid(), gid=os.getgid(), umask=os.umask(0),
            groups=sorted({os.getgid(), *os.getgroups()}))
with open(f"/seen/.{label}", "w") as file:
    json.dump(seen, file)
os.rename(f"/seen/.{label}", f"/seen/{label}")
"""

ALICE = r"""# Alice's own
* * * * * /opt/witness "two  words" ~ $LOGNAME plain
  GREETING = "  héllo there  "
RAW=$HOME/bin:~/x # all of this
EMPTY=""
LOGNAME=mallory
*/1	*  * * *	/opt/witness 100\% 'a\\b' 'c\d' input%first%%50\% off\\ a\b
* * * * * /opt/witness no-input%
SHELL=/opt/witness
HOME=/var/tmp
PATH=/opt:/bin
* * * * * echo 'é' \% \\ \n "#" raw%in\\%put%
"""

DROP_IN = """MODE='a "b"'
* * * * * root cd /srv && /opt/witness as-root
* * * * * bob /opt/witness as-bob%for bob
"""
LABELS = ["as-bob", "as-root", "input", "no-input", "plain", "raw"]


def witnessed(host):
    host.until(lambda: host.run("ls /seen").split() == LABELS, timeout=150)
    seen = {label: json.loads(host.run(f"cat /seen/{label}")) for label in LABELS}
    host.run("rm /seen/*")
    return seen


def test_an_imported_job_sees_what_its_line_saw_under_cron(service):
    service.write("/opt/witness", WITNESS)
    service.write("/etc/cron.d/shop", DROP_IN)
    service.run("chmod 755 /opt/witness; chmod 644 /etc/cron.d/shop; mkdir -m 777 /seen")
    service.run("crontab -u alice -", input=ALICE)
    service.run("systemctl start cron")
    under_cron = witnessed(service)
    service.run("systemctl stop cron; rm -f /seen/*")

    for source in (
        "crontab -u alice -l | cronlite import - --as alice",
        "cronlite import /etc/cron.d",
    ):
        stop, start = service.run(source).splitlines()[-2:]
        service.run(stop)
        assert "Nothing new" in service.run(source)
        assert start.split()[:2] == ["cronlite", "resume"]
    for table in (service.run("crontab -u alice -l"), service.run("cat /etc/cron.d/shop")):
        assert all(line.startswith("#") for line in table.splitlines())

    jobs = service.json("cronlite export --json")["jobs"]
    assert [job["paused"] for job in jobs] == [True] * len(LABELS)
    for job in jobs:
        service.run(f"cronlite trigger {job['name']}")
    under_cronlite = witnessed(service)

    for label in LABELS:
        expected, found = under_cron[label], under_cronlite[label]
        added = found["env"].keys() - expected["env"].keys()
        assert {name for name in added if not name.startswith("CRONLITE_")} <= {"USER", "LANG"}
        found["env"] = {name: value for name, value in found["env"].items() if name not in added}
        assert found == expected, label
