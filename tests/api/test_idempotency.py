"""A command that is sent again with its Idempotency-Key is done once."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from cronlite.store.request_keys import KEPT_FOR, KeyedRequest, read_request, write_request
from cronlite.store.schema import schema_statements
from tests.api.raw import ask, assert_refused, on_port


def post(home, path, key, body=None):
    return ask(home, "POST", path, body, {"Idempotency-Key": key})


def test_each_command_that_starts_work_does_so_once_for_a_key(shared):
    shared.add("once", expression="0 2 1 1 *", timezone="UTC")
    run = shared.run("once")["id"]
    commands = {
        "jobs/once/trigger": {},
        f"runs/{run}/rerun": {},
        "jobs/once/rerun": {"at": "2020-01-01"},
        "jobs/once/backfill": {"from": "2021-01-01", "to": "2021-01-01", "force": True},
    }
    for total, (path, body) in enumerate(commands.items(), 2):
        with ThreadPoolExecutor() as pool:
            answers = list(pool.map(post, [shared] * 3, [path] * 3, [path] * 3, [body] * 3))
        ended = [shared.client.wait(each["id"]) for each in shared.runs("once")]
        answers.append(post(shared, path, path, body))
        assert {(each.status, each.body) for each in answers} == {(202, answers[0].body)}
        assert sum("Cronlite-Repeated" in each.headers for each in answers) == 3
        assert sum(len(each["attempts"]) for each in ended) == total
    assert len(shared.client.backfills(job="once")["backfills"]) == 1


def test_a_key_is_for_one_request_of_one_caller_and_a_refusal_does_not_use_it_up(shared):
    assert post(shared, "jobs/keyed/trigger", "k").status == 404
    shared.add("keyed", overlap="allow")
    first = post(shared, "jobs/keyed/trigger", "k").json["id"]
    assert_refused(post(shared, "jobs/keyed/trigger", "k", {"downstream": True}), 422, "another")
    assert_refused(post(shared, "jobs/keyed/trigger", "a b"), 422, "Idempotency-Key")
    headers = {"Idempotency-Key": "k", "Authorization": f"Bearer {shared.token}"}
    assert ask(shared, "POST", "jobs/keyed/trigger", None, headers, via=on_port).json["id"] != first


def test_a_key_outlasts_the_agent_even_if_the_answer_was_never_written(agent):
    agent.add("job", overlap="allow")
    first = post(agent, "jobs/job/trigger", "kept").json
    post(agent, "jobs/job/trigger", "crashed")
    agent.kill()
    with closing(sqlite3.connect(agent.places.database)) as db, db:
        db.execute("UPDATE request_keys SET answer = NULL WHERE key = 'crashed'")
    agent.start()
    assert post(agent, "jobs/job/trigger", "kept").json == first
    assert_refused(post(agent, "jobs/job/trigger", "crashed"), 409, "done already")
    assert len(agent.runs("job")) == 2


def test_old_and_surplus_keys_are_forgotten(monkeypatch):
    monkeypatch.setattr("cronlite.store.request_keys.MOST_KEPT", 2)
    with closing(sqlite3.connect(":memory:")) as db:
        for statement in schema_statements():
            db.execute(statement)
        for key, at in {"a": 0, "b": 1, "c": 2}.items():
            write_request(db, KeyedRequest("ana", key, b"", at))
        assert [key for key in "abc" if read_request(db, "ana", key)] == ["b", "c"]
        write_request(db, KeyedRequest("ana", "d", b"", KEPT_FOR + 3))
        assert [key for key in "bcd" if read_request(db, "ana", key)] == ["d"]
