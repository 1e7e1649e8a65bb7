import json
import shutil
import subprocess

import pytest

from tests.api.raw import ask, assert_refused, on_socket
from tests.harness import wait_for

ETL = {
    "name": "etl-pipeline",
    "expression": "0 */6 * * *",
    "command": "python run_etl.py",
    "max_retries": 3,
    "retry_strategy": "exponential",
}


def test_a_job_is_created_read_changed_and_removed(shared):
    created = ask(shared, "POST", "jobs", ETL)
    assert created.status == 201
    assert created.json.items() >= ETL.items()
    assert_refused(ask(shared, "POST", "jobs", ETL), 409, "already")
    assert ask(shared, "PATCH", "jobs/etl-pipeline", {"max_retries": 5}).json["max_retries"] == 5
    assert ask(shared, "POST", "jobs/etl-pipeline/pause").json["paused"] is True
    assert ask(shared, "POST", "jobs/etl-pipeline/resume").json["paused"] is False
    assert ask(shared, "GET", "jobs/etl-pipeline").json["expression"] == ETL["expression"]
    assert ask(shared, "DELETE", "jobs/etl-pipeline").status == 204
    assert_refused(ask(shared, "GET", "jobs/etl-pipeline"), 404, "etl-pipeline")


def test_a_run_is_triggered_listed_read_rerun_and_acknowledged(shared):
    shared.add("fails", "echo oops; exit 3")
    started = ask(shared, "POST", "jobs/fails/trigger")
    assert started.status == 202
    run_id = started.json["id"]
    shared.client.wait(run_id)
    page = ask(shared, "GET", "runs?job=fails&state=&since=&until=&limit=").json
    [run] = page["runs"]
    assert (run["id"], run["job"], run["state"], page["next"]) == (run_id, "fails", "failed", None)
    assert run.keys() >= {"logical_time", "reason"}
    assert run["attempts"][0].items() >= {"number": 1, "exit_code": 3, "failure": "exit"}.items()
    assert ask(shared, "GET", f"runs/{run_id}/log").body == b"oops\n"
    assert ask(shared, "POST", f"runs/{run_id}/rerun").status == 202
    assert len(shared.client.wait(run_id)["attempts"]) == 2
    assert ask(shared, "POST", f"runs/{run_id}/ack").json["needs_attention"] is False
    assert_refused(ask(shared, "POST", f"runs/{run_id}/cancel"), 409, str(run_id))


def test_lists_page_by_cursor(shared):
    names = [f"page-{number}" for number in range(5)]
    shared.client.add_jobs({"name": name, "command": "true", "tags": ["paged"]} for name in names)
    seen, cursor = [], None
    for _ in range(3):
        page = shared.client.jobs(tag="paged", limit=2, cursor=cursor)
        seen += (job["name"] for job in page["jobs"])
        cursor = page["next"]
    assert (seen, cursor) == (names, None)


def test_an_offset_in_a_query_needs_no_escaping(shared):
    assert ask(shared, "GET", "runs?since=2020-01-01T00:00:00+05:30").status == 200


def test_expressions_are_explained(shared):
    body = {"expression": "0 2 * * *", "tz": "UTC", "after": "2030-01-01T00:00:00Z", "count": 1}
    assert ask(shared, "POST", "cron/next", body).json["next"] == ["2030-01-01T02:00:00+00:00"]
    assert "02:00" in ask(shared, "POST", "cron/explain", body).json["explanation"]
    refused = ask(shared, "POST", "cron/next", {"expression": "0 25 * * *"})
    assert_refused(refused, 422, "25")
    assert refused.json["schedule"]["position"] == 2


def test_health_and_metrics_answer(shared):
    assert ask(shared, "GET", "health").json == {"healthy": True, "problems": []}
    assert ask(shared, "HEAD", "health").status == 200
    metrics = ask(shared, "GET", "/metrics")
    assert metrics.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    assert b"# TYPE cronlite_" in metrics.body


def test_an_agent_that_fires_no_schedules_is_unhealthy(home):
    assert home.client.request("GET", "/api/v1/health")["healthy"] is False
    assert ask(home, "GET", "health").status == 503


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "words"),
    [
        ("GET", "nothing", None, 404, "openapi.json"),
        ("GET", "/nothing/%0A", None, 404, "nothing"),
        ("PUT", "jobs", None, 405, "GET, POST"),
        ("GET", "runs/seven", None, 404, "no run"),
        ("GET", f"runs/{2**70}", None, 404, "no run"),
        ("GET", "runs?limit=1001", None, 422, "limit"),
        ("GET", "runs?limit=many", None, 422, "limit"),
        ("GET", "runs?limt=5", None, 422, "did you mean 'limit'"),
        ("GET", "runs?job=a&job=b", None, 422, "twice"),
        ("POST", "jobs", "{not json", 400, "JSON"),
        ("POST", "jobs", b'{"name": "\xff"}', 400, "UTF-8"),
        ("POST", "jobs", '{"env":' + "[" * 50_000, 400, "JSON"),
        ("POST", "jobs", [], 422, "object"),
        ("POST", "jobs", None, 422, "name"),
        ("POST", "jobs", {"name": "x", "command": "true", "timout": 1}, 422, "'timeout'"),
        ("POST", "jobs", {"name": "x", "command": "x" * 65_537}, 413, "command"),
        ("POST", "import", {"jobs": [{}] * 100_001}, 413, "100,000"),
        ("POST", "jobs/x/trigger?downstream=true", None, 422, "body"),
        ("POST", "jobs/x/backfill", {"from": "today"}, 422, "to"),
        ("POST", "apply", {"source": "relative.toml", "jobs": []}, 422, "source"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_request_gets_a_problem_that_names_the_cause(
    shared, method, path, body, status, words
):
    assert_refused(ask(shared, method, path, body), status, words)


def test_a_body_saved_with_a_byte_order_mark_is_read(shared):
    body = json.dumps({"name": "marked", "command": "echo é"}, ensure_ascii=False) + "\r\n"
    assert ask(shared, "POST", "jobs", body.encode("utf-8-sig")).json["command"] == "echo é"


@pytest.mark.parametrize("expect", [{}, {"Expect": "100-continue"}])
def test_an_oversized_request_is_refused_before_its_body_is_sent(shared, expect):
    headers = {"Content-Length": str(32 * 2**20 + 1), **expect}
    assert_refused(ask(shared, "POST", "import", None, headers), 413, "32 MiB")


def test_an_oversized_body_of_unstated_length_is_refused(shared):
    assert_refused(ask(shared, "POST", "import", iter([b" " * 2**20] * 33)), 413, "32 MiB")


@pytest.mark.parametrize("way", ["socket", "port"])
def test_curl_needs_no_content_type(shared, way):
    if not shutil.which("curl"):
        pytest.skip("curl is not installed")
    target = {
        "socket": ["--unix-socket", shared.places.socket, "http://localhost/api/v1/jobs"],
        "port": ["-H", f"Authorization: Bearer {shared.token}", f"{shared.url}/api/v1/jobs"],
    }
    body = json.dumps({"name": f"curl-{way}", "command": "echo a+b&c=d"})
    answer = subprocess.check_output(["curl", "-sSf", "--noproxy", "*", "-d", body, *target[way]])
    assert json.loads(answer)["command"] == "echo a+b&c=d"


def test_events_announce_each_change(shared):
    connection = on_socket(shared)
    connection.request("GET", "/api/v1/events")
    stream = connection.getresponse()
    assert stream.headers["Content-Type"] == "text/event-stream"

    def version():
        line = wait_for(lambda: stream.readline().partition(b"data: ")[2])
        return json.loads(line)["version"]

    first = version()
    shared.add("announced")
    assert version() > first
    connection.close()
