"""Verdicts from an answer and its truth, a report or a command, and from nothing else."""
