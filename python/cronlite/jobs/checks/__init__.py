"""Finding errors and likely mistakes in a job before it runs."""
