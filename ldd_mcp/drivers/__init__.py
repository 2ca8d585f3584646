"""Loops in which a configured model plays the parts."""
