"""What crosses the API: plain dicts.

Times are RFC 3339 text, in the job's zone where there is one job and else in the host's.
Durations are seconds. `next` is the cursor of the following page, or None on the last.
"""
