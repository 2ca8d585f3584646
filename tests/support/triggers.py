"""Lessons that are only a trigger, and a pattern that runs away."""

from ldd_mcp.lessons.lesson import Lesson

RUNAWAY, BAIT = "(a|aa)+$", "a" * 70 + "!"


def trigger(when="", unless="", id="l_1", **fields):
    return Lesson(id=id, when=when, unless=unless, **fields)
