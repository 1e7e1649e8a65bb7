import re
from pathlib import Path
from typing import get_args

import pytest

from cronlite.runs import causes
from cronlite.runs.states import STATES, TRANSITIONS, Event, next_state


def test_every_cause_has_an_event_and_every_event_a_cause_and_a_place_in_the_table():
    assert set(TRANSITIONS) == set(STATES)
    in_table = {event for events in TRANSITIONS.values() for event in events}
    assert {cause.event for cause in get_args(causes.Cause)} == in_table == set(get_args(Event))


def test_an_event_that_the_table_lacks_is_refused():
    with pytest.raises(AssertionError, match="a success run cannot take the event 'block'"):
        next_state("success", "block")


def test_the_manuals_diagram_is_the_table():
    page = (Path(__file__).parents[2] / "docs/architecture.md").read_text()
    drawn = {
        (state, event, following)
        for state, following, events in re.findall(r"(\w+) --> (\w+): (.*)", page)
        for event in events.split(", ")
    }
    assert drawn == {
        (state, event, following)
        for state, events in TRANSITIONS.items()
        for event, following in events.items()
        if following not in (None, state) and event not in ("open", "mark_success", "mark_skipped")
    }
