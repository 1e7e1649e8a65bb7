"""A search for a class's name finds one class."""

import re
from collections import Counter
from pathlib import Path

import cronlite


def test_no_class_name_is_defined_twice():
    sources = (path.read_text() for path in Path(cronlite.__file__).parent.rglob("*.py"))
    names = Counter(name for text in sources for name in re.findall(r"(?m)^class (\w+)", text))
    assert names and [name for name, times in names.items() if times > 1] == []
