"""An attempt with `systemd` properties, against `systemd-run --wait --pipe` with the same ones."""

import json

from benches import services
from benches.scoreboard import ms
from tests.systemd import image

TARGET = 1.25


def test_an_attempt_as_a_service(service, score):
    service.copy_in(services.__file__, "/root/services.py")
    figures = json.loads(service.run_for_long(f"{image.VENV}/bin/python /root/services.py"))
    for name, times in figures.items():
        *attempt, before = times["cronlite"]
        score(f"a {name} service, from the trigger to its start", ms(before))
        pairs = zip(("first output", "end"), attempt, times["systemd-run"], strict=True)
        for what, ours, theirs in pairs:
            comparison = f"systemd-run {ms(theirs)}; {ours / theirs:.2f}x, target {TARGET}x"
            score(f"a {name} service, to its {what}", ms(ours), comparison, ours <= TARGET * theirs)
