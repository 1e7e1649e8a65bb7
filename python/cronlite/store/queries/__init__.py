"""The queries behind reports.

Those that touch runs name their index: the store keeps no statistics for the planner, and a
query that can no longer use its index should fail, not crawl.
"""

MIN_TIME, MAX_TIME = -(2**40), 2**40
