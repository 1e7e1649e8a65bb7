import email
import email.policy
import json
import os
import sys
from pathlib import Path

import pytest

from tests.harness import wait_for

# Stands in for a pager's command and for sendmail. It fails for as long as `broken` exists.
RECEIVER = """#!{python} -IS
import json, os, sys, time

folder = os.path.dirname(sys.argv[0])
if os.path.exists(f"{{folder}}/broken"):
    sys.exit("cannot reach https://pager.example/s3cret-key")
facts = {{name[9:].lower(): text for name, text in os.environ.items() if name[:9] == "CRONLITE_"}}
facts |= {{"arguments": sys.argv[1:], "text": sys.stdin.buffer.read().decode()}}
with open(f"{{folder}}/{{os.getpid()}}", "w") as file:
    json.dump(facts, file)
os.rename(file.name, f"{{folder}}/{{time.monotonic_ns():020}}.json")
"""


class Receiver:
    def __init__(self, program):
        self.program = Path(program)
        self.program.parent.mkdir()
        self.program.write_text(RECEIVER.format(python=sys.executable))
        self.program.chmod(0o755)
        self.broken = self.program.with_name("broken")

    def received(self):
        return [json.loads(path.read_text()) for path in sorted(self.program.parent.glob("*.json"))]

    def wait(self, count):
        wait_for(lambda: len(self.received()) >= count, f"{count} alerts")
        return self.received()

    def mail(self):
        [sent] = self.wait(1)
        mail = email.message_from_bytes(sent["text"].encode(), policy=email.policy.default)
        return sent["arguments"], mail


@pytest.fixture
def pager(home, tmp_path):
    """A command that is the default target of `home`."""
    receiver = Receiver(tmp_path / "pager" / "page")
    home.configure(f'notify.to = ["pager"]\n[targets.pager]\ncommand = ["{receiver.program}"]\n')
    return receiver


@pytest.fixture
def sendmail(home, tmp_path, monkeypatch):
    receiver = Receiver(tmp_path / "mail" / "sendmail")
    home.env["PATH"] = f"{receiver.program.parent}:{os.environ['PATH']}"
    monkeypatch.setenv("PATH", home.env["PATH"])
    return receiver
