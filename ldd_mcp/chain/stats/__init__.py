"""Counts of how chains ended, and the health check built from them."""
