"""Real crons run some crontabs; imported, each line must see and mail the same under cronlite."""

import email
import email.utils
import json
from datetime import UTC, datetime

import pytest

from cronlite import Schedule
from tests.systemd import image
from tests.systemd.conftest import booted

# Stands in for the shell, or is run by it, and records what it was given.
WITNESS = """#!/usr/bin/python3 -I
import json, os, resource, sys
label = sys.argv[-1].split()[-1]
with open("/proc/self/environ") as file:
    env = dict(entry.split("=", 1) for entry in file.read().split("\\0") if entry)
limits = [resource.getrlimit(getattr(resource, f"RLIMIT_{name}")) for name in ("CPU", "FSIZE")]
seen = dict(argv=sys.argv[1:], stdin=sys.stdin.read(), cwd=os.getcwd(), env=env,
            uid=os.getuid(), gid=os.getgid(), umask=os.umask(0), nice=os.nice(0), limits=limits,
            files=resource.getrlimit(resource.RLIMIT_NOFILE) if os.getuid() else None,
            groups=sorted({os.getgid(), *os.getgroups()}))
with open(f"/seen/.{label}", "w") as file:
    json.dump(seen, file)
os.rename(f"/seen/.{label}", f"/seen/{label}")
"""
SENDMAIL = "#!/bin/sh\ncat > /mail/.$$ && mv /mail/.$$ /mail/$$\n"

HOST_FILES = {
    "/etc/environment": 'PATH="/opt:/usr/bin:/bin"\nexport PROXY="http://a b"\nCUT=x#y\nHOME=/no\n',
    "/etc/default/locale": "LANG=C.UTF-8\nLC_TIME=POSIX\n",
    "/etc/security/pam_env.conf": 'CACHE DEFAULT=@{HOME}/c\nWHO DEFAULT=x OVERRIDE="${CACHE} y"\n',
    "/etc/security/limits.d/site.conf": (
        "alice soft nofile 700\n* - nofile 900\n@bob hard nofile 800\n* - fsize 4096\n"
        "root soft cpu 5\nbob - priority 3\n"
    ),
}
PAM_UMASK = "session optional pam_umask.so umask=027 usergroups"

ALICE = r"""# Alice's own
* * * * * /opt/witness "two  words" ~ $LOGNAME plain
  GREETING = "  héllo there  "
RAW=$HOME/bin:~/x # all of this
EMPTY=""
LOGNAME=mallory
*/1	*  * * *	/opt/witness 100\% 'a\\b' 'c\d' input%first%%50\% off\\ a\b
* * * * * /opt/witness no-input%
* * * * 1-0 /opt/witness never
* 22-5,0-23 * * * /opt/witness partly
* * * * * test -d /run/systemd/system || /opt/witness idle
* * * * * test -d /run/systemd/system || /opt/witness idle; /opt/witness also
SHELL=/opt/witness
HOME=/var/tmp
PATH=/opt:/bin
* * * * * echo 'é' \% \\ \n "#" raw%in\\%put%
"""
SHOP = """MODE='a "b"'
* * * * * root cd /srv && /opt/witness as-root
* * * * * bob /opt/witness as-bob%for bob
* * * * * root echo to the owner
MAILTO=ops,dev@example.org
MAILFROM=shop@example.org
CONTENT_TYPE="text/html; charset=ISO-8859-1"
* * * * * bob printf '<b>caf\\351</b>\\n'
CRON_TZ=UTC+3
* {west} * * * root /opt/witness west
* {here} * * * root /opt/witness here
"""
RECIPIENTS = {"root", "ops", "dev@example.org"}
SEEN_EVERYWHERE = {"also", "as-bob", "as-root", "input", "no-input", "partly", "plain", "raw"}


@pytest.fixture(params=["cron", "cronie"])
def daemon(request):
    return request.param


@pytest.fixture
def machine(daemon, packaged_layers, tmp_path):
    layers = [*([image.cronie()] if daemon == "cronie" else []), *packaged_layers]
    with booted(layers, tmp_path / "container") as container:
        yield container


def start_just_before_a_minute(host, daemon):
    """Cron runs nothing until its minute changes, so it gets a zone that is some seconds ahead."""
    host.run(f"""
        systemctl set-environment TZ=AHEAD-0:00:$(( (117 - $(date +%-S)) % 60 ))
        systemctl start {daemon}
        systemctl unset-environment TZ
    """)


def observed(host, labels):
    """What the witnesses saw and what each recipient was mailed, once all of it is there."""

    def mail():
        texts = (host.run(f"iconv -f latin1 /mail/{name}") for name in host.run("ls /mail").split())
        messages = map(email.message_from_string, texts)
        return {to.strip(): each for each in messages for to in each["To"].split(",")}

    host.until(lambda: set(host.run("ls /seen").split()) >= labels, timeout=150)
    host.until(lambda: len(mail()) >= len(RECIPIENTS))
    names = host.run("ls /seen").split()
    return {label: json.loads(host.run(f"cat /seen/{label}")) for label in names}, mail()


def test_an_imported_job_sees_and_mails_what_its_line_did(machine, daemon):
    hour = datetime.now(UTC).hour
    west, here = (f"{(hour + shift) % 24},{(hour + shift + 1) % 24}" for shift in (-3, 0))
    for path, text in {
        **HOST_FILES,
        "/opt/witness": WITNESS,
        "/usr/sbin/sendmail": SENDMAIL,
        "/etc/cron.d/shop": SHOP.format(west=west, here=here),
        "/etc/cron.d/site.cron": "* * * * * root /opt/witness dotted\n",
    }.items():
        machine.write(path, text)
    machine.run(f"echo {PAM_UMASK} >> /etc/pam.d/common-session-noninteractive")
    machine.run("chmod 755 /opt/witness /usr/sbin/sendmail; mkdir -m 777 /seen /mail")
    machine.run("chmod 644 /etc/cron.d/*; crontab -u alice -", input=ALICE)
    # systemd reads the locale at boot, and hands it to its services.
    machine.run("systemctl daemon-reexec")
    start_just_before_a_minute(machine, daemon)
    labels = SEEN_EVERYWHERE | ({"west", "dotted"} if daemon == "cronie" else {"here"})
    under_cron, cron_mail = observed(machine, labels)
    machine.run(f"systemctl stop {daemon}; rm -f /seen/* /mail/*")
    assert under_cron.keys() == labels
    assert (under_cron["plain"]["umask"], under_cron["plain"]["files"][0]) == (0o007, 700)

    for source in ("/var/spool/cron/crontabs", "/etc/cron.d"):
        stop, start = machine.run(f"cronlite import {source}").splitlines()[-2:]
        machine.run(stop)
        assert "Nothing new" in machine.run(f"cronlite import {source}")
        assert start.split()[:2] == ["cronlite", "resume"]
    still_crons = machine.run("crontab -u alice -l | cat - /etc/cron.d/shop | grep '^[*]'")
    assert [line.split()[-1] for line in still_crons.splitlines()] == ["never", "idle"]

    now = datetime.now(UTC).replace(second=0, microsecond=0)
    for job in machine.json("cronlite export --json")["jobs"]:
        assert job["paused"]
        if Schedule(job["expression"], job.get("timezone", "UTC")).matches(now):
            machine.run(f"cronlite trigger {job['name']}")
    under_cronlite, mail = observed(machine, labels)

    for found in under_cronlite.values():
        found["env"] = {k: v for k, v in found["env"].items() if not k.startswith("CRONLITE_")}
        if daemon == "cron":  # Which sets LOGNAME alone.
            del found["env"]["USER"]
    assert under_cronlite == under_cron

    assert mail.keys() == cron_mail.keys() == RECIPIENTS
    assert "to the owner" in mail["root"].get_payload()
    for each in (mail["ops"], cron_mail["ops"]):
        assert email.utils.parseaddr(each["From"])[1] == "shop@example.org"
        assert each["Content-Type"] == "text/html; charset=ISO-8859-1"
        assert each.get_payload(decode=True) == b"<b>caf\xe9</b>"
