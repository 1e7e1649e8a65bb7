"""The process that looks at users' folders for `on_file` and `wait_for.path`: one for each user."""
