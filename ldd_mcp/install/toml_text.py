"""Edits one table of a TOML file, so that all else keeps its bytes."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from ldd_mcp.install.jsonc import KeyPath


class TomlText:
    """A document. Raises ValueError for text that it cannot read or edit safely.

    tomlkit counts the comments above the next table as part of the one before, and would delete
    them with it. So whole tables come and go as lines, and tomlkit does the rest.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self._newline = "\r\n" if "\r\n" in text else "\n"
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
        if self.get(path) == value:
            return
        wanted = _parse(self.text)
        _parent(wanted, path)[path[-1]] = value
        lines = [self._appended(path, value)] if isinstance(value, dict) else []
        self._accept(path, wanted, lines)

    def remove(self, path: KeyPath) -> None:
        if self.get(path) is None:
            return
        wanted = _parse(self.text)
        del _parent(wanted, path)[path[-1]]
        self._accept(path, wanted, [self._without(path)])

    def _accept(self, path: KeyPath, wanted: dict[str, Any], attempts: list[str]) -> None:
        """Take the first attempt that reads back as `wanted`."""
        for text in self._attempts(path, wanted, attempts):
            with suppress(ValueError):
                data = _parse(text)
                if _meaning(data, path) == _meaning(wanted, path):
                    self.text, self._data = text, data
                    return
        raise ValueError(f"the way that {path[0]} is written cannot be edited safely")

    def _attempts(self, path: KeyPath, wanted: dict[str, Any], first: list[str]) -> Iterator[str]:
        yield from first
        value = _parent(wanted, path).get(path[-1])
        with suppress(TOMLKitError):
            document = tomlkit.parse(self.text)
            if value is None:
                del _parent(document, path)[path[-1]]
            else:
                _parent(document, path)[path[-1]] = value
            text = tomlkit.dumps(document)
            uniform = self.text.count("\n") == self.text.count(self._newline)
            yield re.sub(r"\r?\n", self._newline, text) if uniform else text

    def _appended(self, path: KeyPath, table: dict[str, Any]) -> str:
        block = f"[{'.'.join(map(str, path))}]\n{tomlkit.dumps(table)}"
        if self.text.endswith("\n"):
            block = f"\n{block}"
        elif self.text:
            block = f"\n\n{block.rstrip()}"
        return self.text + block.replace("\n", self._newline)

    def _without(self, path: KeyPath) -> str:
        name = r"[ \t]*\.[ \t]*".join(f"[\"']?{re.escape(str(key))}[\"']?" for key in path)
        # A header or a subtable's, the blank line above, and all down to the last setting.
        table = (
            rf"(?:^\r?\n)?^[ \t]*\[[ \t]*{name}[ \t]*[.\]].*\n?"
            r"(?:(?:^[ \t]*(?:#.*|\r)?\n)*+^[ \t]*[^\s#\[].*\n?)*"
        )
        text = re.sub(table, _unless_quoted, self.text, flags=re.MULTILINE)
        return text if self.text.endswith("\n") else text.removesuffix(self._newline)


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


def _parent(data: Any, path: KeyPath) -> Any:
    for key in path[:-1]:
        data = data.setdefault(key, {})
    return data


def _meaning(data: dict[str, Any], path: KeyPath) -> dict[str, Any]:
    """A table that only its subtables implied means the same gone as empty."""
    return {key: value for key, value in data.items() if key != path[0] or value != {}}
