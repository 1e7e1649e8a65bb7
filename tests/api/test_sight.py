"""What each role is shown. All that must stay hidden has "secret" or "foreign" in it."""

import re

import pytest

from cronlite.api.route_table import ROUTES
from cronlite.jobs.job import Job
from cronlite.reports.sight import Sight
from tests.api.accounts import Guest, needs_root
from tests.harness import Home, wait_for

pytestmark = needs_root

SETTINGS = '[access]\nread = ["daemon"]\noperate = ["bin"]\n[pools.one]\nslots = 1\n'
OWN = ["own", "own-blocked", "own-child", "own-crowded", "own-skipped"]
PRIVATE = {"env": {"KEY": "secret-env", "PATH": "/secret-path:/bin"}, "stdin": "secret-stdin"}


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    """`upstream` and `skipper` are another's too, but the jobs behind them have to name them."""
    with Home(tmp_path_factory.mktemp("sight")) as home:
        home.configure(SETTINGS)
        home.start().client.request("GET", "/api/v1/events/runs")  # From now on they are kept.
        own, yearly = {"operators": ["nobody"], "tags": ["t"]}, {"expression": "@yearly"}
        home.add("own", "no-such-program", **PRIVATE, **own, **yearly)
        home.add("own-child", depends_on=["own"], **own)
        home.add("foreign-child", depends_on=["own"], tags=["t", "foreign-tag"])
        home.add("foreign-root", "echo foreign-output; false", **PRIVATE, **yearly)
        home.add("upstream", "echo foreign-command", depends_on=["foreign-root"])
        home.add("own-blocked", depends_on=["upstream"], **own)
        skip = 'echo skip=foreign-reason >> "$CRONLITE_RESULT"'
        home.add("skipper", skip, **yearly)
        home.add("own-skipped", depends_on=["skipper"], **own)
        home.add("foreign-holder", "sleep 600", pool="one")
        home.add("foreign-removed")
        home.run("foreign-removed")
        home.client.remove_job("foreign-removed")
        home.run("own", env={"ONCE": "secret-once"}, downstream=True)
        home.run("skipper", downstream=True)
        for name in ("foreign-root", "own"):
            backfill = home.client.start_backfill(name, "2020-01-01", "2020-01-02", downstream=True)
            home.client.wait_backfill(backfill["id"])
        home.run("foreign-root", downstream=True)
        home.client.trigger("foreign-holder")
        home.wait_for_run("foreign-holder", "running")
        home.add("own-crowded", expression="* * * * * *", pool="one", **own)
        wait_for(lambda: "foreign-holder" in str(home.runs("own-crowded", state="skipped")))
        home.client.edit_job("own-crowded", {"expression": "@yearly"})
        home.client.hold("foreign-hold", tag="foreign-tag")
        home.configure(SETTINGS + '[notify]\nafter = "secret-setting"')
        home.cli("reload", status=2)
        yield home
        assert "Traceback" not in home.output


def everything_shown(home, caller):
    """Each address of each read, with its answer, for every job, run and backfill that exists."""
    jobs = [*home.client.job_names(), "foreign-removed", "foreig-root"]
    runs = [run["id"] for job in jobs[:-1] for run in home.runs(job, limit=3)]
    values = {"name": jobs, "job": jobs, "run_id": runs, "backfill_id": [1, 2]}
    queries = {
        "job": jobs,
        "target": jobs + runs,
        "names": jobs,
        "run": runs,
        "tag": ["t"],
        "recent": [5],
        "backfill": [1, 2],
        "state": ["failed,blocked,running,success,skipped"],
        "at": ["now", "2020-01-01"],
        "since": ["2019-01-01"],
        "mark": ["earlier-0"],
    }
    for route in ROUTES:
        if route.method != "GET" or route.kind in ("pure", "stream") or route.role == "owner":
            continue
        options = route.options.__struct_fields__
        asked = ["", *(f"{key}={v}" for key in options for v in queries.get(key, ()))]
        for value in values[route.in_path[0]] if route.in_path else [""]:
            for query in asked:
                path = re.sub(r"\{\w+\}", str(value), route.path)
                address = f"{path}?{query}{'&wait=0' * ('wait' in options)}"
                answer = caller.ask("GET", address)
                assert answer.status < 500, (address, answer.body)
                yield address, answer.status, f"{answer.headers}{answer.body.decode()}"


def test_the_owner_is_shown_all_that_is_kept_from_others(host):
    shown = "".join(text for *_, text in everything_shown(host, Guest(host, account="root")))
    for word in ("env", "path", "stdin", "once", "setting"):
        assert f"secret-{word}" in shown
    own = str([host.client.run(run["id"]) for job in OWN for run in host.runs(job)])
    for word in ("child", "reason", "holder"):
        assert f"foreign-{word}" in own


@pytest.mark.parametrize("account", ["daemon", "bin"])
def test_env_values_and_stdin_are_shown_to_no_role(host, account):
    caller = Guest(host, account=account)
    for address, _, text in everything_shown(host, caller):
        assert "secret" not in text, address
    job = caller.get("jobs/foreign-root")
    assert (job["env"], job["stdin"]) == ({"KEY": "***", "PATH": "***"}, "***")
    assert caller.get("jobs?text=secret")["jobs"] == []
    assert "jobs_dir" in [problem["kind"] for problem in caller.get("status")["problems"]]
    assert caller.get("names")["names"] == host.client.job_names()


def test_a_credential_among_systemds_properties_is_hidden_too():
    job = Job(name="j", command="true", systemd={"SetCredential": "key:secret", "Nice": "5"})
    assert Sight(private=False).definition(job)["systemd"] == {"SetCredential": "***", "Nice": "5"}
    assert Sight().definition(job) == job.to_dict()


def test_a_jobs_operator_is_shown_no_other_job(host):
    caller = Guest(host, account="nobody")
    for address, status, text in everything_shown(host, caller):
        # A refusal repeats the name that was asked for.
        for name in re.findall(r"foreig[\w-]+", address) if status == 404 else ():
            text = text.replace(name, "")
        assert not re.search("secret|foreign", text), (address, text)
    assert caller.get("names")["names"] == OWN
    assert caller.get("status")["jobs"] == len(OWN)
    assert {run["job"] for run in caller.get("runs?limit=1000")["runs"]} == set(OWN)
    assert [each["jobs"] for each in caller.get("pipelines")["pipelines"]] == [OWN[:3:2]]
    assert b'job_name="own"' in caller.ask("GET", "/metrics").body
    assert "upstream for" in caller.get("jobs/own-blocked/why")["summary"]
    assert caller.get("jobs?text=foreign")["jobs"] == []
    events = caller.get("events/runs?mark=earlier-0")["events"]
    assert any(event["job"] == "own" and "exit 127" in str(event["reason"]) for event in events)


def test_to_an_operator_another_job_is_like_one_that_does_not_exist(host):
    caller = Guest(host, account="nobody")
    for method, path in (("GET", "jobs/{}"), ("POST", "jobs/{}/trigger"), ("POST", "jobs/{}/ack")):
        real, unreal = (caller.ask(method, path.format(f"foreign-{x}")) for x in ("root", "rood"))
        assert (real.status, real.body.replace(b"root", b"rood")) == (404, unreal.body)
    foreign = host.runs("foreign-root")[0]["id"]
    assert caller.ask("POST", "runs/watch", {"ids": [foreign]}).status == 404


def test_answers_to_an_operators_commands_name_no_other_job(host):
    caller = Guest(host, account="nobody")
    for job in OWN[:3]:
        for verb in ("pause", "resume", "rerun", "trigger", "ack"):
            answer = caller.ask("POST", f"jobs/{job}/{verb}")
            assert answer.status < 500
            assert not re.search(b"secret|foreign", answer.body), (job, verb)
            for run_id in answer.json.get("behind", ()):
                assert caller.get(f"runs/{run_id}")["job"] in OWN


def test_only_the_owner_has_the_agent_read_a_calendar_file(host):
    (path := host.path / "days").write_text("secret 12345\n")
    reader = Guest(host, account="daemon")
    for route in ("cron/next", "cron/explain"):
        refused = reader.ask("POST", route, {"expression": "@daily", "calendar": str(path)})
        assert (refused.status, b"secret" in refused.body) == (403, False)
        assert reader.ask("POST", route, {"expression": "@daily", "calendar": "US"}).status == 200
