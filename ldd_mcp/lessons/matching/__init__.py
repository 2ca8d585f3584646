"""Scoring lessons against a thesis, a request or an error."""
