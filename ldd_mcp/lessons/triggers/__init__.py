"""Triggers: the patterns that say at which line or command a lesson applies."""
