"""A file's comments and statements: by its syntax, or by its brackets where that cannot be had."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import cache, cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from ast_grep_py import Rule, SgNode

#: Offsets in the text, the second past the end.
Span = tuple[int, int]
#: Stands for the lines that a diff leaves out.
GAP = "\0"

_MAX_PARSED = 1_000_000
_MAX_GUESSED_LINES = 200
#: Nodes whose children are statements. The grammars name them much alike.
_BLOCK = re.compile(
    r"(?:\w+_)?(?:block|body)|module|program|source_file|translation_unit|compilation_unit|chunk"
    r"|\w*declaration_list|statement_list|statements|body_statement|compound_statement|do_group"
    r"|(?:expression|default|type|communication|switch)_(?:case|default)|case_statement|then"
    r"|switch_section|switch_block_statement_group|block_mapping|stylesheet|document"
)
_ELEMENTS = ("jsx_element", "jsx_self_closing_element", "element")
_DOCSTRING: "Rule" = {"kind": "expression_statement", "has": {"kind": "string"}}
_COMMENT_KINDS = {
    "rust": ("line_comment", "block_comment"),
    "java": ("line_comment", "block_comment"),
    "kotlin": ("line_comment", "multiline_comment"),
    "swift": ("comment", "multiline_comment"),
    "scala": ("comment", "block_comment"),
    "haskell": ("comment", "haddock"),
}
#: Strings and comments as most languages write them, for text that no grammar reads.
_QUOTED = r""" "(?:[^"\\\n]|\\.)*+"? | (?<![a-zA-Z]{3})'(?:[^'\\\n]|\\.){0,200}+' | `[^`\n]*+` """
_COMMENT = r"""(?<!\S) (?: \#(?!\[|include|define|if|pragma) | // | --\s ) .*
    | /\*(?=[\s*]) (?s:.*?) (?:\*/|\Z) | <!-- (?s:.*?) (?:-->|\Z)
    | ^[ \t]* (?: \*\s.* | \"{3} (?s:.*?) (?:\"{3}|\Z) | '{3} (?s:.*?) (?:'{3}|\Z) )"""
_TOKEN = rf"(?mx) (?P<comment>{_COMMENT}) | (?P<string>{_QUOTED})"


class Statement(NamedTuple):
    start: int
    end: int
    bodies: tuple[Span, ...] = ()
    """The statements nested in it, such as those of a loop or a callback."""
    whole: bool = True
    """False if it runs on into lines that are not known."""


def guessed_spans(text: str, kind: str) -> list[Span]:
    """Where each `comment` or `string` seems to be, in any language."""
    return [token.span() for token in re.finditer(_TOKEN, text) if token[kind]]


def blanked(text: str, spans: Sequence[Span]) -> str:
    """With spaces in those places, so that every offset and line stays."""
    parts, position = [], 0
    for start, end in sorted(spans):
        if start >= position:
            parts += [text[position:start], re.sub(r"[^\n]", " ", text[start:end])]
            position = end
    return "".join([*parts, text[position:]])


class Source:
    """Rows count from 0. Nothing is parsed until it is asked for."""

    def __init__(self, lines: Sequence[str], language: str | None = None) -> None:
        self.lines = lines
        self.text = "\n".join(lines)
        self.starts = list(accumulate((len(line) + 1 for line in lines), initial=0))
        self._language = language
        # A file may have thousands of matches, and each would list the same nodes again.
        self._children = cache(lambda node: node.children())
        self._bodies = cache(self._bodies_of)

    def row_of(self, offset: int) -> int:
        return bisect_right(self.starts, offset) - 1

    def end_of_row(self, offset: int) -> int:
        return self.starts[self.row_of(offset) + 1] - 1

    @cached_property
    def root(self) -> "SgNode | None":
        """None if the text has no grammar, or does not follow it."""
        if not self._language or len(self.text) > _MAX_PARSED:
            return None
        from ast_grep_py import SgRoot

        text = self.text.encode(errors="replace").decode()
        if self._language == "python":
            # A notebook's `%magic` and `!command` lines.
            text = re.sub(r"(?m)^[%!].*", lambda line: "_" * len(line[0]), text)
        root = SgRoot(f"{text}\n", self._language).root()
        return None if root.kind() == "ERROR" or root.find(kind="ERROR") else root

    @cached_property
    def code(self) -> str:
        """The text with its comments and docstrings blanked. In doubt, all of it is code."""
        if self.root is None:
            return self.text
        kinds = _COMMENT_KINDS.get(self._language or "", ("comment",))
        nodes = self.root.find_all(any=[{"kind": kind} for kind in kinds])
        if self._language == "python":
            nodes += filter(_is_docstring, self.root.find_all(**_DOCSTRING))
        return blanked(self.text, [self._span(node) for node in nodes])

    def statement(self, offset: int) -> Statement:
        """The innermost statement at this place."""
        line_end = self.end_of_row(offset)
        offset = max(line_end - len(self.text[offset:line_end].lstrip()), 0)
        if self.root is None:
            return self._guessed_statement(self.row_of(min(offset, line_end)))
        path = [self.root]
        while inner := self._child_at(path[-1], offset):
            path.append(inner)
        node = path.pop()
        if "comment" in node.kind() or _is_block(node):
            # A comment belongs to the code before it on its line.
            start = self.starts[self.row_of(offset)]
            if self.code[start:offset].strip():
                return self.statement(start)
            if not path or _is_block(path[-1]) or _is_block(node):
                return Statement(start, line_end)
        while path and not _is_block(path[-1]) and not _stands_alone(node):
            node = path.pop()
        return Statement(*self._span(node), self._bodies(node))

    def _span(self, node: "SgNode") -> Span:
        place = node.range()
        return place.start.index, min(place.end.index, len(self.text))

    def _child_at(self, node: "SgNode", offset: int) -> "SgNode | None":
        children = self._children(node)
        index = bisect_right(children, offset, key=lambda child: child.range().start.index) - 1
        return children[index] if index >= 0 and offset < self._span(children[index])[1] else None

    def _bodies_of(self, statement: "SgNode") -> tuple[Span, ...]:
        found, waiting = [], statement.named_children()
        while waiting:
            node = waiting.pop()
            if _is_block(node) or node.kind() in _ELEMENTS:
                found.append(self._span(node))
            else:
                waiting += node.named_children()
        return tuple(sorted(found))

    @cached_property
    def _bare_lines(self) -> list[str]:
        spans = guessed_spans(self.text, "comment") + guessed_spans(self.text, "string")
        return [line.strip() for line in blanked(self.text, spans).split("\n")]

    def _guessed_statement(self, row: int) -> Statement:
        """A line, with those that open brackets, `\\` or a leading `.` join to it."""
        lines = self._bare_lines

        def runs_on(upper: int) -> bool:
            below = "".join(lines[upper + 1 : upper + 2])
            return lines[upper].endswith("\\") or below.startswith((".", "?."))

        first = row
        while first > max(row - _MAX_GUESSED_LINES, 0) and (
            runs_on(first - 1) or lines[first - 1].endswith(("(", "[", ","))
        ):
            first -= 1
        depth = 0
        for last in range(first, min(row + _MAX_GUESSED_LINES, len(lines))):
            if lines[last] == GAP:
                break
            depth += sum(map(lines[last].count, "([")) - sum(map(lines[last].count, ")]"))
            if depth <= 0 and not runs_on(last):
                if last >= row:
                    return Statement(self.starts[first], self.starts[last + 1] - 1)
                first, depth = last + 1, 0
        return Statement(self.starts[first], self.starts[last + 1] - 1, whole=False)


def _is_block(node: "SgNode") -> bool:
    return node.is_named() and bool(_BLOCK.fullmatch(node.kind()))


def _stands_alone(node: "SgNode") -> bool:
    """A markup element, or a clause such as `except` or `else if`."""
    is_clause = node.kind().endswith(("_clause", "if_statement"))
    return node.kind() in _ELEMENTS or (is_clause and any(map(_is_block, node.children())))


def _is_docstring(statement: "SgNode") -> bool:
    return len(statement.children()) == 1 and not statement.find(kind="interpolation")
