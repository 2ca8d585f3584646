"""Refereed two-sided debates."""
