"""What each role may do."""

import os
import re
import stat
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from cronlite.api.connections import MOST_UNAUTHENTICATED
from cronlite.api.route import Route
from cronlite.api.route_table import ROUTES, health
from cronlite.api.wire import connect_unix
from tests.api.accounts import Guest, needs_root, socket_path_as
from tests.api.raw import assert_refused
from tests.harness import Home, wait_for

pytestmark = needs_root

SETTINGS = '[access]\nread = ["daemon"]\noperate = ["@bin"]\n'
ROLES = ["nothing", "metrics", "read", "operate", "owner"]
# Written out, so that a new route fails here until someone has decided who may use it.
LEAST_ROLES = {
    "metrics": "GET health, GET /metrics",
    "read": """GET jobs, GET jobs/{name}, GET names, GET export, GET runs, GET runs/{run_id},
        GET selected, GET runs/find-all,
        GET runs/find, GET failures, GET backfills/{backfill_id}, GET backfills, GET status,
        GET status/at, GET jobs/{job}/why, GET runs/{run_id}/why, GET stats, GET upcoming,
        GET graph, GET pipelines, GET jobs/{job}/grid, GET timeline, POST runs/watch,
        GET runs/{run_id}/log, GET runs/{run_id}/log/lines, GET runs/{run_id}/log/search,
        GET backfills/{backfill_id}/watch, GET events, POST cron/next,
        POST cron/explain, GET openapi.json, GET holds, GET events/runs, GET search""",
    "operate": """POST jobs/{name}/pause, POST jobs/{name}/resume, POST jobs/{name}/ack,
        POST jobs/{name}/trigger, POST jobs/{name}/rerun, POST jobs/{name}/cancel,
        POST jobs/{name}/backfill, POST pause, POST resume, POST runs/{run_id}/rerun,
        POST runs/{run_id}/cancel, POST runs/{run_id}/ack, POST backfills/{backfill_id}/cancel,
        POST jobs/{name}/unack, POST runs/{run_id}/unack""",
    "owner": """POST jobs, PATCH jobs/{name}, DELETE jobs/{name}, POST import, POST apply,
        POST remove, POST reload, POST alerts/test, GET tokens, POST tokens,
        DELETE tokens/{name}, POST hold, POST release,
        POST jobs/{name}/mark, POST runs/{run_id}/mark""",
}
LEAST_ROLE = {
    line.strip(): role for role, lines in LEAST_ROLES.items() for line in lines.split(",")
}
DAY = {"from": "2020-01-01", "to": "2020-01-01"}


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    with Home(tmp_path_factory.mktemp("roles")) as home:
        home.configure(SETTINGS)
        home.start("--port", "0").add("theirs", operators=["nobody"])
        yield home
        assert "Traceback" not in home.output


def guest(home, who):
    kind, _, name = who.partition(" ")
    if kind == "login":
        return guest(home, name).log_in()
    if kind == "account":
        return Guest(home, account=name)
    if name == "file":
        return Guest(home, token=home.token)
    made = name in ROLES and home.client.add_token(f"t{len(home.client.tokens())}", name)
    return Guest(home, token=made["token"] if made else name)


@pytest.mark.parametrize(
    ("who", "role"),
    [
        ("account sys", "nothing"),
        ("token wrong", "nothing"),
        ("token metrics", "metrics"),
        ("account daemon", "read"),
        ("token read", "read"),
        ("login account daemon", "read"),
        ("login token read", "read"),
        ("account bin", "operate"),
        ("token operate", "operate"),
        ("login account bin", "operate"),
        ("account nobody", "operate"),
        ("login account nobody", "operate"),
        ("account root", "owner"),
        ("token file", "owner"),
        ("login account root", "owner"),
    ],
)
def test_every_route_under_every_role(host, who, role):
    caller = guest(host, who)
    lines = {str(route).replace("/api/v1/", ""): route for route in ROUTES}
    assert lines.keys() == LEAST_ROLE.keys()
    asked = [(route.method, route.path, LEAST_ROLE[line]) for line, route in lines.items()]
    asked += [("GET", f"/web/{name}", "read") for name in ("changes", "session")]
    asked += [("POST", "/web/link", "read")]
    for method, path, least in asked:
        # Nothing has this name and no route takes this key, so no admitted request does anything.
        address, body = re.sub(r"\{\w+\}", "999", path), {"no": 1} if method != "GET" else None
        status = None
        while status is None:  # A stranger's connections are rationed.
            try:
                status = caller.ask(method.replace("GET", "HEAD"), address, body).status
            except ConnectionError:
                assert role == "nothing"
        allowed = ROLES.index(role) >= ROLES.index(least)
        assert (status not in (401, 403)) == allowed, f"{method} {path}: {status}"
        assert status < 500


def test_a_route_is_the_owners_unless_it_says_otherwise():
    assert Route("read", "GET new", health).role == "owner"


@pytest.mark.parametrize(
    ("who", "actor"),
    [("account bin", "bin"), ("account nobody", "nobody"), ("login account bin", "bin (web)")],
)
def test_the_real_caller_is_recorded_and_may_pass_no_env(host, who, actor):
    caller = guest(host, who)
    claim = {"Cronlite-Sudo-User": "someone-else"}
    run = caller.ask("POST", "jobs/theirs/trigger", {}, claim).json
    assert host.client.wait(run["id"])["attempts"][0]["actor"] == actor
    for verb, body in (("trigger", {}), ("rerun", {}), ("backfill", DAY)):
        refused = caller.ask("POST", f"jobs/theirs/{verb}", {**body, "env": {"LD_PRELOAD": "x"}})
        assert_refused(refused, 403, "--env")
    assert host.runs("theirs")[0]["id"] == run["id"]
    assert_refused(caller.ask("POST", "/web/link", {"port": 80}), 403, "choosing the port")


def test_a_group_or_a_tag_reaches_only_an_operators_own_jobs(host):
    host.add("part", for_each={"WHO": ["nobody", "daemon"]}, operators="{{ WHO }}", tags="parts")
    alone, reader = (Guest(host, account=name) for name in ("nobody", "daemon"))
    for name in ("part", "tag:parts"):
        assert alone.ask("POST", f"jobs/{name}/trigger", {}).status == 202
        assert reader.ask("POST", f"jobs/{name}/trigger", {}).status == 403
        assert reader.ask("POST", "pause", {"jobs": [name]}).status == 403
        for path in (f"jobs/{name}", f"jobs/{name}/why", f"graph?job={name}", "jobs?fold=true"):
            answer = alone.ask("GET", path)
            assert answer.status == 200 and b"daemon" not in answer.body
    assert {run["job"] for run in host.runs("part")} == {"part.nobody"}


def test_an_operator_cannot_act_on_another_job_by_any_way(host):
    yearly = {"expression": "@yearly", "timezone": "UTC"}
    host.add("above", **yearly)
    host.add("middle", depends_on=["above"], operators=["nobody", "daemon"])
    host.add("below", depends_on=["middle"])
    host.add("source", operators=["nobody", "daemon"])
    host.add("own-follower", depends_on=["source"], operators=["nobody", "daemon"])
    host.add("follower", depends_on=["source"])
    host.add("slow", "sleep 600", **yearly)
    host.add("behind-slow", depends_on=["slow"], operators=["nobody", "daemon"])
    mixed = host.client.start_backfill("behind-slow", *DAY.values(), upstream=True)["id"]
    foreign, own = host.wait_for_run("slow", "running")["id"], host.run("middle")["id"]
    before = [run["id"] for run in host.runs()]

    # One sees only their own jobs, and the other may read all.
    for account, unseen in (("nobody", 404), ("daemon", 403)):
        caller = Guest(host, account=account)
        for path, body, status in [
            *[(f"jobs/slow/{verb}", {}, unseen) for verb in ("trigger", "rerun", "cancel", "ack")],
            *[(f"jobs/slow/{verb}", {}, unseen) for verb in ("pause", "resume")],
            *[(f"runs/{foreign}/{verb}", {}, unseen) for verb in ("rerun", "cancel", "ack")],
            ("jobs/slow/backfill", DAY, unseen),
            ("pause", {"jobs": ["middle", "slow"]}, unseen),
            ("jobs/middle/trigger", {"downstream": True}, 403),
            ("jobs/middle/rerun", {"downstream": True, "at": "2020-01-01"}, 403),
            (f"runs/{own}/rerun", {"downstream": True}, 403),
            ("jobs/middle/backfill", DAY | {"downstream": True}, 403),
            ("jobs/middle/backfill", DAY | {"upstream": True}, 403),
            ("jobs/middle/backfill", DAY | {"upstream": True, "dry_run": True}, 403),
            (f"backfills/{mixed}/cancel", {}, 403),
        ]:
            assert caller.ask("POST", path, body).status == status, (account, path, body)
    assert [run["id"] for run in host.runs()] == before
    assert host.client.run(foreign)["state"] == "running"
    assert not host.client.jobs(paused=True)["jobs"]

    caller = Guest(host, account="nobody")
    [behind] = caller.post("jobs/source/trigger")["behind"]
    assert host.client.wait(behind)["job"] == "own-follower"
    assert host.runs("follower") == []
    host.client.start_backfill("above", *DAY.values())
    host.wait_for_run("above", "success")
    assert caller.post("jobs/middle/backfill", **DAY, upstream=True)["total"] == 1
    Guest(host, account="bin").post(f"backfills/{mixed}/cancel")


def test_naming_an_account_opens_the_socket_and_unnaming_it_ends_all_that_it_had(home):
    def mode():
        return stat.S_IMODE(os.stat(home.places.socket).st_mode)

    home.start("--port", "0").add("job")
    caller = Guest(home, account="nobody")
    with pytest.raises(PermissionError):
        caller.connect()
    home.client.edit_job("job", {"operators": ["@nogroup"]})
    assert caller.get("names")["names"] == ["job"]
    home.client.edit_job("job", {"operators": None})
    assert mode() == 0o600

    home.configure('[access]\nread = ["nobody", "daemon"]')
    home.client.reload()
    browser, stream = caller.log_in(), caller.connect()
    stream.request("GET", "/api/v1/events")
    events = stream.getresponse()
    assert events.readline() == b"event: change\n"
    home.configure('[access]\nread = ["daemon"]')
    home.client.reload()
    home.add("another")
    for each in (caller, browser):
        assert_refused(each.ask("GET", "jobs"), 403, "gives nobody")
    assert sum(line.startswith(b"event") for line in iter(events.fp.readline, b"")) == 0
    stream.close()


def test_a_token_is_shown_once_outlives_a_restart_and_can_be_revoked(home):
    secret = home.cli("token", "ci", "--role", "operate").stdout.strip()
    assert "already named" in home.cli("token", "ci", "--role", "read", status=1).stderr
    assert "name" in home.cli("token", "a b", "--role", "read", status=2).stderr
    assert "--role" in home.cli("token", "other", status=2).stderr
    home.start("--port", "0").add("job")
    caller = Guest(home, token=secret)
    browser, run = caller.log_in(), caller.post("jobs/job/trigger")
    assert home.client.wait(run["id"])["attempts"][0]["actor"] == "token ci"
    assert caller.ask("POST", "tokens", {"name": "more", "role": "read"}).status == 403
    assert (
        Guest(home, token=home.token).ask("POST", "tokens", {"name": "x", "role": "owner"}).status
        == 422
    )
    listed = home.cli("token").stdout
    assert re.search(r"ci +operate", listed)
    kept = [path.read_bytes() for path in Path(home.path).rglob("*") if path.is_file()]
    assert not any(secret.encode() in content for content in [*kept, listed.encode()])

    assert "did you mean 'ci'" in home.cli("token", "cii", "--revoke", status=1).stderr
    home.cli("token", "ci", "--revoke")
    assert [each.ask("GET", "jobs").status for each in (caller, browser)] == [401, 401]
    assert home.client.tokens() == []


FLOOD = """
import os, pwd, socket, sys
os.chdir(sys.argv[1])
handle, uid = os.open("api.sock", os.O_PATH), pwd.getpwnam("sys").pw_uid
os.setuid(uid)
print(flush=True)
while True:
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            connection.connect(f"/proc/self/fd/{handle}")
            connection.sendall(b"GET /api/v1/jobs HTTP/1.1\\r\\nHost: x\\r\\n\\r\\n" * 50)
        except OSError:
            pass
"""


def test_an_account_with_no_role_crowds_nobody_out(host):
    def descriptors():
        return len(os.listdir(f"/proc/{host.process.pid}/fd"))

    before, reader = descriptors(), Guest(host, account="daemon")
    with ExitStack() as stack:
        patient = reader.connect()
        stack.callback(patient.close)
        with socket_path_as(host, "sys") as path:
            for _ in range(4 * MOST_UNAUTHENTICATED):
                stack.enter_context(connect_unix(path, 60))
        flood = subprocess.Popen([sys.executable, "-c", FLOOD, host.path], stdout=subprocess.PIPE)
        stack.enter_context(flood)
        stack.callback(flood.kill)
        flood.stdout.readline()
        assert host.run("theirs")["state"] == "success"
        assert reader.get("health")["healthy"]
        patient.request("GET", "/api/v1/health")
        assert patient.getresponse().status == 200
        wait_for(lambda: descriptors() < before + MOST_UNAUTHENTICATED + 20)
        assert flood.poll() is None


def test_a_name_that_the_host_does_not_know_gets_a_warning(home):
    home.configure('[access]\nread = ["nogroup", "@nogroup", "daemon"]')
    assert "for a group, write @nogroup" in home.cli("check", home.path).stdout
    warnings = home.add("job", operators=["@no-such", "nobody"])["warnings"]
    assert [each for each in warnings if "operators" in each] == [
        "operators: this host has no group 'no-such'"
    ]
