"""Edits JSON, with or without comments, by splicing its text, so that all else keeps its bytes."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

Key = str | int
KeyPath = tuple[Key, ...]

_BLANK = " \t\r\n"
_SPACE = re.compile(r"[ \t\r\n]*")
_SPACE_OR_COMMENT = re.compile(r"(?:[ \t\r\n]+|//[^\n]*|/\*.*?\*/)*+", re.DOTALL)
_CLOSERS = {"{": "}", "[": "]"}
_DECODER = json.JSONDecoder()


@dataclass
class _Node:
    start: int
    end: int
    value: Any
    members: list["_Member"] = field(default_factory=list)


@dataclass
class _Member:
    key: Key
    start: int
    node: _Node
    comma: int | None


class _Parser:
    def __init__(self, text: str, strict: bool) -> None:
        self.text, self.strict = text, strict

    def document(self) -> _Node | None:
        start = self.skip(0)
        if start == len(self.text):
            return None
        root = self.node(start)
        if (end := self.skip(root.end)) < len(self.text):
            raise json.JSONDecodeError("Extra data", self.text, end)
        return root

    def skip(self, at: int) -> int:
        gap = (_SPACE if self.strict else _SPACE_OR_COMMENT).match(self.text, at)
        return gap.end() if gap else at

    def node(self, start: int) -> _Node:
        closer = _CLOSERS.get(self.text[start : start + 1])
        if closer is None:
            value, end = _DECODER.raw_decode(self.text, start)
            return _Node(start, end, value)
        members: list[_Member] = []
        at = self.skip(start + 1)
        while not self.text.startswith(closer, at) or (self.strict and _dangles(members)):
            if members and not _dangles(members):
                raise json.JSONDecodeError(f"Expecting ',' or '{closer}'", self.text, at)
            key, value_at = self.key(at) if closer == "}" else (len(members), at)
            node = self.node(value_at)
            after = self.skip(node.end)
            comma = after if self.text.startswith(",", after) else None
            members.append(_Member(key, at, node, comma))
            at = after if comma is None else self.skip(comma + 1)
        if closer == "]":
            return _Node(start, at + 1, [member.node.value for member in members], members)
        return _Node(start, at + 1, {member.key: member.node.value for member in members}, members)

    def key(self, at: int) -> tuple[Key, int]:
        if not self.text.startswith('"', at):
            raise json.JSONDecodeError("Expecting a name in double quotes", self.text, at)
        key, end = _DECODER.raw_decode(self.text, at)
        colon = self.skip(end)
        if not self.text.startswith(":", colon):
            raise json.JSONDecodeError("Expecting ':'", self.text, colon)
        return key, self.skip(colon + 1)


def _dangles(members: list[_Member]) -> bool:
    return bool(members) and members[-1].comma is not None


class JsonText:
    """A document. Raises ValueError for text that it cannot read or edit safely."""

    def __init__(self, text: str, *, strict: bool = False) -> None:
        self._strict = strict
        self._newline = "\r\n" if "\r\n" in text else "\n"
        indented = re.search(r'^([ \t]+)"', text, re.MULTILINE)
        self._unit = indented[1] if indented else "  "
        self._load(text)

    def get(self, path: KeyPath) -> Any:
        node = self._find(path)
        return None if node is None else node.value

    def put(self, path: KeyPath, value: Any) -> None:
        """Set a value, making the objects above it. The index after the last appends to a list."""
        if self._root is None:
            lead = self._newline if self.text.rpartition("\n")[2].strip() else ""
            self._load(f"{self.text}{lead}{{{self._newline}}}{self._newline}")
            self.put(path, value)
        elif node := self._find(path):
            if node.value != value:
                indent = self._indent_at(node.start) if "\n" in self._source(node) else None
                self._splice((node.start, node.end, self._render(value, indent)))
        elif parent := self._find(path[:-1]):
            self._append(parent, path[-1], value)
        else:
            self.put(path[:-1], [value] if isinstance(path[-1], int) else {path[-1]: value})

    def remove(self, path: KeyPath) -> None:
        """Take a value out, along with each container that this leaves empty."""
        parent = self._find(path[:-1])
        if parent is None or self._find(path) is None:
            return
        self._cut(parent, next(m for m in parent.members if m.key == path[-1]))
        parent = self._find(path[:-1])
        if len(path) > 1 and parent and not self._inside(parent).strip(_BLANK):
            without = JsonText(self.text, strict=self._strict)
            without.remove(path[:-1])
            # The container stays if a comment stands between its name and its bracket.
            if without.text.count("/") == self.text.count("/"):
                self._load(without.text)

    def _load(self, text: str) -> None:
        try:
            self._root = _Parser(text, self._strict).document()
        except RecursionError as error:
            raise ValueError("it is nested too deeply") from error
        self.text = text

    def _find(self, path: KeyPath) -> _Node | None:
        node = self._root
        for depth, key in enumerate(path):
            if node is None:
                break
            kind, noun = (list, "a list") if isinstance(key, int) else (dict, "an object")
            if not isinstance(node.value, kind):
                place = ".".join(map(str, path[:depth])) or "its top level"
                raise ValueError(f"{place} is not {noun}")
            matches = [member.node for member in node.members if member.key == key]
            if len(matches) > 1:
                raise ValueError(f"{key} is given twice")
            node = matches[0] if matches else None
        return node

    def _append(self, parent: _Node, key: Key, value: Any) -> None:
        inside = self._inside(parent)
        end = parent.start + 1 + len(inside.rstrip(_BLANK))
        last = parent.members[-1] if parent.members else None
        name = "" if isinstance(key, int) else f"{json.dumps(key)}: "
        comma = "," if _dangles(parent.members) else ""
        if inside.strip(_BLANK) and "\n" not in inside:
            added = f" {name}{self._render(value, None)}{comma}"
        else:
            outer = self._indent_at(parent.start)
            own_line = last and "\n" in self.text[parent.start : last.start]
            indent = self._indent_at(last.start) if last and own_line else outer + self._unit
            added = f"{self._newline}{indent}{name}{self._render(value, indent)}{comma}"
            if "\n" not in inside:
                added += self._newline + outer
        if last and last.comma is None:
            self._splice((last.node.end, last.node.end, ","), (end, end, added))
        else:
            self._splice((end, end, added))

    def _cut(self, parent: _Node, member: _Member) -> None:
        start = len(self.text[: member.start].rstrip(_BLANK))
        rest = self.text[member.node.end :].partition("\n")[0]
        commas = [m.comma for m in parent.members if m.comma is not None and m.comma < start]
        above = self.text[max(commas, default=parent.start) + 1 : start]
        if rest.strip(_BLANK + ",") and _SPACE_OR_COMMENT.fullmatch(f"{above}x"):
            # The line above ends in a comment, which would swallow the rest of this one.
            start = member.start
        cuts = [(start, member.node.end, "")]
        comma = member.comma
        if comma is None and len(parent.members) > 1:
            comma = parent.members[-2].comma
        if comma is not None:
            cuts.append((comma, comma + 1, ""))
        self._splice(*sorted(cuts))

    def _splice(self, *edits: tuple[int, int, str]) -> None:
        text = self.text
        for start, end, new in reversed(edits):
            text = text[:start] + new + text[end:]
        self._load(text)

    def _render(self, value: Any, indent: str | None) -> str:
        if indent is None:
            return json.dumps(value, ensure_ascii=False)
        text = json.dumps(value, ensure_ascii=False, indent=self._unit)
        return text.replace("\n", self._newline + indent)

    def _indent_at(self, at: int) -> str:
        line = self.text[self.text.rfind("\n", 0, at) + 1 : at]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _source(self, node: _Node) -> str:
        return self.text[node.start : node.end]

    def _inside(self, node: _Node) -> str:
        return self._source(node)[1:-1]
