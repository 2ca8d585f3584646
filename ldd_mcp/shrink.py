"""Making text and results fit a budget."""

from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")


def first_that_fits(versions: Iterable[T], fits: Callable[[T], bool]) -> T:
    """The first version that fits, else the last. Give them fullest first, and at least one."""
    remaining = iter(versions)
    version = next(remaining)
    while not fits(version):
        try:
            version = next(remaining)
        except StopIteration:
            break
    return version


def take_within(items: Iterable[T], room: int, size: Callable[[T], int]) -> list[T]:
    """The leading items whose sizes add up to at most `room`."""
    taken = []
    for item in items:
        room -= size(item)
        if room < 0:
            break
        taken.append(item)
    return taken


def ends(text: str, length: int) -> str:
    """The start and the end of a long text, which is where tasks and errors are stated."""
    return text if len(text) <= 2 * length else f"{text[:length]}\n{text[-length:]}"
