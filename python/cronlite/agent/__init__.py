"""The event loop and the commands."""
