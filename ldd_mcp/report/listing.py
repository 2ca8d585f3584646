"""Fitting a list of any length into its share of the page.

A short list is plain HTML. In a long one only the first entries are; the rest are rendered the
same way and gzipped, and the page's script unpacks them. What still does not fit is shortened,
from the end, and then left out.
"""

import base64
import gzip
import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ldd_mcp.text import take_within

#: Gives an entry's HTML from its id. The second argument asks for the short form.
Render = Callable[[str, bool], str]

_ALL_PLAIN = 300
_FIRST_PLAIN = 20
_PER_PACK = 100
_LARGEST_ENTRY = 250_000
_PACK_TAG_BYTES = 80
# No stored text holds a NUL, so it can separate the entries of a pack.
_SEPARATOR = "\0"


@dataclass
class Listing:
    total: int
    plain: list[str] = field(default_factory=list)
    packs: list[str] = field(default_factory=list)
    shortened: int = 0
    left_out: int = 0

    @property
    def packed(self) -> int:
        return self.total - len(self.plain) - self.left_out

    @property
    def size(self) -> int:
        return sum(map(_bytes, self.plain)) + sum(map(_pack_bytes, self.packs))


def fit(ids: Sequence[str], render: Render, room: float) -> Listing:
    """As much of the list as `room` bytes hold, favouring its start."""
    largest = _LARGEST_ENTRY if math.isfinite(room) else room
    oversized = set()

    def render_whole(entry_id: str) -> str:
        if len(html := render(entry_id, False)) <= largest:
            return html
        oversized.add(entry_id)
        return render(entry_id, True)

    budget = int(min(room, sys.maxsize))
    listing = Listing(len(ids))
    if len(ids) <= _ALL_PLAIN:
        listing.plain = take_within(map(render_whole, ids), budget, _bytes)
    if len(listing.plain) < len(ids):
        listing.plain = take_within(map(render_whole, ids[:_FIRST_PLAIN]), budget // 10, _bytes)

    # Every entry gets its short form before any gets its whole one.
    rest = ids[len(listing.plain) :]
    batches = [rest[start : start + _PER_PACK] for start in range(0, len(rest), _PER_PACK)]
    short_packs = (_pack([render(entry_id, True) for entry_id in batch]) for batch in batches)
    listing.packs = take_within(short_packs, budget - listing.size, _pack_bytes)
    pairs = (
        (short, _pack([render_whole(entry_id) for entry_id in batch]))
        for short, batch in zip(listing.packs, batches, strict=False)
    )
    expanded = take_within(pairs, budget - listing.size, lambda pair: len(pair[1]) - len(pair[0]))
    listing.packs[: len(expanded)] = [whole for _, whole in expanded]

    packed = rest[: len(listing.packs) * _PER_PACK]
    listing.left_out = len(rest) - len(packed)
    shortened = oversized.union(packed[len(expanded) * _PER_PACK :])
    listing.shortened = len(shortened.intersection(ids[: len(ids) - listing.left_out]))
    return listing


def _pack(entries: Sequence[str]) -> str:
    return base64.b64encode(gzip.compress(_SEPARATOR.join(entries).encode(), mtime=0)).decode()


def _pack_bytes(pack: str) -> int:
    return len(pack) + _PACK_TAG_BYTES


def _bytes(html: str) -> int:
    return len(html.encode())
