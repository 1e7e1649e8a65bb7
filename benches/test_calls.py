"""A `call` of an empty function against `python -c pass`, both as attempts of one agent."""

import statistics
import sys

from benches.scoreboard import ms
from tests.harness import Home

TARGET = 1.5
ROUNDS = 100
BARE = "/usr/bin/python3"
STEPS = "def empty(): pass\ndef with_run(run): pass\n"


def test_a_call_of_an_empty_function(tmp_path, score):
    with Home(tmp_path) as home:
        home.start()
        (tmp_path / "steps.py").write_text(STEPS)
        decorated = "from cronlite import job\n" + STEPS.replace("def ", "@job\ndef ")
        (tmp_path / "decorated.py").write_text(decorated)
        cases = {
            "an empty function": (BARE, "steps:empty"),
            "an empty function of the run": (BARE, "steps:with_run"),
            "an empty @job, with no cronlite": (BARE, "decorated:empty"),
            "an empty @job, with cronlite": (sys.executable, "decorated:empty"),
        }
        for what, (python, call) in cases.items():
            name = f"call-{len(home.client.export()['jobs'])}"
            home.add(name, None, call=call, python=python, working_dir=str(tmp_path))
            home.add(f"{name}-pass", [python, "-c", "pass"], working_dir=str(tmp_path))
            rounds = [(home.run(name), home.run(f"{name}-pass")) for _ in range(ROUNDS)]
            assert {run["state"] for pair in rounds for run in pair} == {"success"}
            ours, bare = (
                statistics.mean(sorted(run["duration"] for run in runs)[ROUNDS // 4 : -ROUNDS // 4])
                for runs in zip(*rounds, strict=True)
            )
            comparison = f"python -c pass {ms(bare)}; {ours / bare:.2f}x, target {TARGET}x"
            score(f"a call of {what}", ms(ours), comparison, ours <= TARGET * bare)
