"""What a job is: its keys, job files, the graph and timetables."""
