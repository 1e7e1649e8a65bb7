"""The table of figures and targets that is printed when the benchmarks end."""

import pytest

_lines = []


@pytest.fixture
def score():
    def score(what, figure, comparison="", met=None):
        verdict = {None: "", True: ": met", False: ": MISSED"}[met]
        _lines.append(f"{what:58}{figure:>16}  {comparison}{verdict}")

    return score


def pytest_terminal_summary(terminalreporter):
    if _lines:
        terminalreporter.section("figures and targets")
        terminalreporter.write_line("\n".join(_lines))


def ms(seconds):
    return f"{seconds * 1000:,.2f} ms"
