"""Telling people: from the alerts that the scheduler raises to their delivery."""
