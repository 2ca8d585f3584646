"""A change to a Jupyter notebook, as a change to what its cells hold."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress

from ldd_mcp.diff.change import Change, NumberedLine, split_lines

_STRING = r'"(?:[^"\\]|\\.)*+"'


def as_code(change: Change) -> Change:
    """Lines keep their numbers in the file. They may come as JSON, or as a cell's own lines."""
    code = _code(change.text())
    in_cells = None if code is None else set(split_lines(code))
    return change._replace(
        added=_decoded(change.added, in_cells),
        removed=_decoded(change.removed, None),
        context=_decoded(change.context, in_cells),
        text=lambda: code,
    )


def held_by(line: NumberedLine) -> list[str]:
    """The cell's lines that one line of the JSON holds."""
    return [text for _, text in _decoded([line], None)]


def _code(text: str | None) -> str | None:
    """The cells as one program, in which prose stands as docstrings. Outputs are left out."""
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        cells = [(c["cell_type"], "".join(c["source"])) for c in json.loads(text or "")["cells"]]
        return "\n".join(held if kind == "code" else f"r'''\n{held}\n'''" for kind, held in cells)
    return None


def _decoded(lines: Iterable[NumberedLine], in_cells: set[str] | None) -> list[NumberedLine]:
    found = []
    for number, line in lines:
        if in_cells is not None and line in in_cells:
            held = [line]
        elif re.fullmatch(rf"\s*{_STRING},?", line) or '"source":' in line:
            held = [
                each for string in re.findall(f"{_STRING}?", line) for each in _lines_in(string)
            ]
        else:
            held = [] if re.match(rf"\s*{_STRING}:", line) else [line]
        found += [(number, each) for each in held if in_cells is None or each in in_cells]
    return found


def _lines_in(string: str) -> list[str]:
    try:
        return split_lines(json.loads(string))
    except ValueError:
        return [string]
