"""The type stub and the manual's examples match the extension."""

import doctest
import subprocess
import sys
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


def test_the_stub_describes_the_extension(tmp_path):
    # Only the stub is under test here; the rest of the package has its own type check.
    others = "holidays.*,cronlite.api.*,cronlite.jobs.*,cronlite.runs.*,cronlite.reports.*"
    (tmp_path / "mypy.ini").write_text(f"[mypy]\n[mypy-{others}]\nfollow_imports = skip\n")
    command = [
        sys.executable,
        "-m",
        "mypy.stubtest",
        "--mypy-config-file=mypy.ini",
        "cronlite._core",
    ]
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("page", ["expressions.md", "library.md"])
def test_the_examples_in_the_manual_give_what_they_show(page):
    text = (DOCS / page).read_text(encoding="utf-8").replace("\n```", "\n\n```")
    examples = doctest.DocTestParser().get_doctest(text, {}, page, page, 0)
    failed, attempted = doctest.DocTestRunner().run(examples)
    assert attempted > 0 == failed
