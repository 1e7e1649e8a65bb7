"""When a job is due, and which slots of its upstreams it needs."""
