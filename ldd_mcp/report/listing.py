"""Fitting a list of any length into its share of the page.

A short list is plain HTML. In a long one only the first entries are; the rest are rendered the
same way and gzipped, and the page's script unpacks them. What still does not fit is shortened,
from the end, and then left out.
"""

import base64
import gzip
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

#: An entry's HTML from its id: whole, or brief.
Render = Callable[[str, bool], str]

_ALL_PLAIN = 300
_FIRST_PLAIN = 20
_PER_PACK = 100
_LARGEST_ENTRY = 250_000
_PACK_MARKUP = 80
# No stored text holds a NUL, so it can part the entries of a pack.
_BETWEEN = "\0"


@dataclass
class Listing:
    total: int
    plain: list[str] = field(default_factory=list)
    packs: list[str] = field(default_factory=list)
    brief: int = 0
    left_out: int = 0

    @property
    def packed(self) -> int:
        return self.total - len(self.plain) - self.left_out

    @property
    def size(self) -> int:
        return sum(map(_bytes, self.plain)) + sum(map(_cost, self.packs))


def fit(ids: Sequence[str], render: Render, room: float) -> Listing:
    """As much of the list as `room` bytes hold, favouring its start."""
    largest = _LARGEST_ENTRY if math.isfinite(room) else room
    oversized = set()

    def whole(item_id: str) -> str:
        if len(html := render(item_id, False)) <= largest:
            return html
        oversized.add(item_id)
        return render(item_id, True)

    listing = Listing(len(ids))
    if len(ids) <= _ALL_PLAIN:
        listing.plain = _within(ids, whole, room)
    if len(listing.plain) < len(ids):
        listing.plain = _within(ids[:_FIRST_PLAIN], whole, room / 10)
    rest = ids[len(listing.plain) :]
    room -= listing.size
    runs = [rest[start : start + _PER_PACK] for start in range(0, len(rest), _PER_PACK)]
    for run in runs:
        pack = _pack([render(item_id, True) for item_id in run])
        if _cost(pack) > room:
            break
        listing.packs.append(pack)
        room -= _cost(pack)
    kept = rest[: len(listing.packs) * _PER_PACK]
    brief = set(kept)
    for index, short in enumerate(listing.packs):
        pack = _pack([whole(item_id) for item_id in runs[index]])
        room -= len(pack) - len(short)
        if room < 0:
            break
        listing.packs[index] = pack
        brief.difference_update(runs[index])
    listing.left_out = len(rest) - len(kept)
    listing.brief = len(brief | oversized.intersection(ids[: len(ids) - listing.left_out]))
    return listing


def _within(ids: Sequence[str], render: Callable[[str], str], room: float) -> list[str]:
    fitted = []
    for html in map(render, ids):
        room -= _bytes(html)
        if room < 0:
            break
        fitted.append(html)
    return fitted


def _pack(entries: Sequence[str]) -> str:
    return base64.b64encode(gzip.compress(_BETWEEN.join(entries).encode(), mtime=0)).decode()


def _cost(pack: str) -> int:
    return len(pack) + _PACK_MARKUP


def _bytes(html: str) -> int:
    return len(html.encode())
