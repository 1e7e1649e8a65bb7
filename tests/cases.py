"""Outside cases. The modules `test_shared_*.py` run only where this folder is present."""

from pathlib import Path

SHARED_CASES = Path(__file__).parents[2] / "shared" / "cases"
