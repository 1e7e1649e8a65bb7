"""Jobs that are Python functions: the key `call`, the `@job` decorator, and the job's own side."""
