"""Reviewing a change: which lines it added, and which lessons they break."""
