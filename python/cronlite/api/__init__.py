"""The HTTP API and its client. Nothing is imported here, so that the client starts quickly."""
