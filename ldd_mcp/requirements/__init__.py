"""Lessons that ask for a passing check, or a companion change, before a commit, push or stop."""
