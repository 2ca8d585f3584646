"""Edits one table of a TOML file, and leaves the rest as it was written."""

import re
import tomllib
from contextlib import suppress
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from ldd_mcp.install.jsonc import KeyPath


class TomlText:
    """A document. Raises ValueError for text that it cannot read or edit safely.

    tomlkit counts the comments above the next table as part of the one before, and would delete
    them with it. So a table with a header of its own is removed as lines.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self._data = _parse(text)

    def get(self, path: KeyPath) -> Any:
        value: Any = self._data
        for depth, key in enumerate(path):
            if not isinstance(value, dict):
                raise ValueError(f"{'.'.join(map(str, path[:depth]))} is not a table")
            if (value := value.get(key)) is None:
                break
        return value

    def put(self, path: KeyPath, value: Any) -> None:
        if self.get(path) != value:
            self._change(path, value)

    def remove(self, path: KeyPath) -> None:
        if self.get(path) is not None:
            self._change(path, None)

    def _change(self, path: KeyPath, value: Any) -> None:
        """Set a value, or remove it for None. The new text must read back as intended."""
        wanted = _set(_parse(self.text), path, value)
        if value is None and self._accept(self._without(path), path, wanted):
            return
        with suppress(TOMLKitError):
            text = tomlkit.dumps(_set(tomlkit.parse(self.text), path, value))
            if self.text.count("\r\n") == self.text.count("\n") > 0:
                text = re.sub(r"\r?\n", "\r\n", text)
            if self._accept(text, path, wanted):
                return
        raise ValueError(f"the way that {path[0]} is written cannot be edited safely")

    def _accept(self, text: str, path: KeyPath, wanted: dict[str, Any]) -> bool:
        with suppress(ValueError):
            # A table that only its subtables implied means the same gone as empty.
            if {path[0]: {}} | (data := _parse(text)) == wanted:
                self.text, self._data = text, data
                return True
        return False

    def _without(self, path: KeyPath) -> str:
        name = r"[ \t]*\.[ \t]*".join(f"[\"']?{re.escape(str(key))}[\"']?" for key in path)
        # A header or a subtable's, the blank line above, and all down to the last setting.
        table = (
            rf"(?:^\r?\n)?^[ \t]*\[[ \t]*{name}[ \t]*[.\]].*\n?"
            r"(?:(?:^[ \t]*(?:#.*|\r)?\n)*+^[ \t]*[^\s#\[].*\n?)*"
        )
        return re.sub(table, _unless_quoted, self.text, flags=re.MULTILINE)


def _unless_quoted(match: re.Match[str]) -> str:
    """What looks like a header is inside a long string if the text before it is unfinished."""
    try:
        _parse(match.string[: match.start()])
    except ValueError:
        return match[0]
    return ""


def _parse(text: str) -> dict[str, Any]:
    try:
        # Floats stay text, since a NaN would make a document differ from itself.
        return tomllib.loads(text, parse_float=lambda number: (number,))
    except RecursionError as error:
        raise ValueError("it is nested too deeply") from error


def _set(document: Any, path: KeyPath, value: Any) -> Any:
    parent = document
    for key in path[:-1]:
        parent = parent.setdefault(key, {})
    if value is None:
        del parent[path[-1]]
    else:
        parent[path[-1]] = value
    return document
