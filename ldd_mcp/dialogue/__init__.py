"""Socratic dialogues with a person."""
