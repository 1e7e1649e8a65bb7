"""What a run is.

A run changes only when the scheduler gives it a cause (`causes`). Each cause is of one event, and
a table (`states`) gives the state that the event leads to. `words` turns a cause into a sentence,
which is stored for people and never read back.
"""
