"""The process that starts, watches and kills attempts, and the agent's link to it."""
