"""Which spaces carry meaning, in an answer and in a quote alike."""

import re

_IDLE_SPACE = re.compile(r" (?:(?!\w)|(?<!\w ))")


def without_optional_spaces(text: str) -> str:
    """Drop every space that is not between two words: `x = 1` is `x=1`, `1 2` not `12`."""
    return _IDLE_SPACE.sub("", text)
