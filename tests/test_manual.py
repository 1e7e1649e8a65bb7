"""The manual's examples run, and what it mentions exists."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

import click
import pytest

from cronlite.cli.group import cronlite
from cronlite.jobs.files.job_file import read_job_files
from cronlite.jobs.files.settings_file import read_settings

ROOT = Path(__file__).parents[1]
PAGES = [
    ROOT / "README.md",
    *sorted(ROOT.glob("docs/*.md")),
    *sorted(ROOT.glob("examples/**/*.md")),
]


def blocks(language):
    return [
        pytest.param(block, id=f"{page.relative_to(ROOT)}-{number}")
        for page in PAGES
        for number, block in enumerate(
            re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
        )
        if ">>>" not in block  # Sessions are run by doctest, beside the engine's tests.
    ]


@pytest.mark.parametrize("block", blocks("toml"))
def test_job_files_and_settings_are_valid(block, tmp_path):
    path = tmp_path / "example.toml"
    path.write_text(block)
    tables = tomllib.loads(block)
    if "jobs" in tables:
        assert [job.name for job in read_job_files([str(path)]).definitions] == list(tables["jobs"])
    else:
        settings, problems = read_settings(str(path))
        assert settings.to_dict() and not problems


@pytest.mark.parametrize("block", blocks("python"))
def test_programs_run(block, home):
    done = subprocess.run(
        [sys.executable, "-c", block], env=home.env, cwd=home.path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("block", blocks("console"))
def test_typed_commands_work_in_an_empty_account(block, home):
    """It has only the job files that the page shows under their names."""
    page = next(text for text in map(Path.read_text, PAGES) if block in text)
    for text, name in re.findall(r"^```\w+\n(# (\S+\.(?:toml|py))\n.*?)^```", page, re.S | re.M):
        if name != "config.toml":
            (home.path / name).parent.mkdir(exist_ok=True)
            (home.path / name).write_text(text)
    commands = [line[2:] for line in block.splitlines() if line.startswith("$ ")]
    script = "\n".join([f'cronlite() {{ "{sys.executable}" -m cronlite "$@"; }}', *commands])
    done = subprocess.run(
        ["sh", "-ec", script], env=home.env, cwd=home.path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_commands_and_options_exist(page):
    text = page.read_text()
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", text):
        assert (page.parent / target).exists(), target
    mentions = re.findall(r"(?:`|^|^\$ |\| )cronlite ([a-z]+)\b([^`\n|;&]*)", code_of(text), re.M)
    for name, rest in mentions:
        command = cronlite.get_command(click.Context(cronlite), name)
        assert command, f"cronlite {name}"
        known = {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}
        unquoted = re.sub(r"\".*?\"|'.*?'| -- .*|#.*", "", rest)
        assert set(re.findall(r"(?<= )--[a-z-]+", unquoted)) <= known | {"--help"}, name + rest


def code_of(text):
    fenced = re.findall(r"^```(?:sh|console)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    return "\n".join([*fenced, *re.findall(r"`cronlite [^`]+`", text)])


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []
