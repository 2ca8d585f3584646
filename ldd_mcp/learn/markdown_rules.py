"""Cutting an instruction file's text into single rules, each with the context that it needs."""

import json
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node

from ldd_mcp.diff.file_kinds import brief_span
from ldd_mcp.instructions import visible_lines
from ldd_mcp.text import one_line

#: Characters. Longer prose is split between sentences, and a longer bullet into its sub-bullets.
LONGEST_RULE = 1200
#: Text of at most this many words is a name or a label, and no rule by itself.
_LABEL_WORDS = 3
_LEAD_IN_WORDS = 12
#: A line this long that stops in mid-sentence was wrapped.
_WRAPPED = 60
_LISTS = ("bullet_list", "ordered_list")
_SENTENCE_ENDS = (".", "!", "?", "。", "！")

# Indented code and HTML are off: people indent whole files, and wrap lists in tags like <rules>.
_PARSER = MarkdownIt("commonmark", {"html": False, "maxNesting": 60})
_PARSER.enable("table").disable(["code", "inline"])

_TAG_LINE = re.compile(r"\s*</?[A-Za-z][\w-]*(?: [^<>]*)?>\s*")
_OTHER_BULLET = re.compile(r"^(\s*)[•◦▪‣●·–—]\s+")
_EXAMPLE_LABEL = re.compile(
    r"\W*(?:for )?(?:examples?|e\.g|good|bad|wrong|right|(?:in)?correct|do|don['’]t|avoid|before"
    r"|after|instead|not|prefer(?:red)?)\b.{0,20}",
    re.I,
)
_REASON = re.compile(r"\W*(?:why|reason|rationale|because)\b", re.I)
_NO_RULE = re.compile(
    r"(?:@\S++\s*+)++|\[[^\]]*\]\([^)]*\)|[\W\d_]*|This file provides guidance to [^\n]{0,120}"
)


@dataclass(frozen=True)
class Rule:
    text: str
    line: int
    """Counted from 1."""
    context: tuple[str, ...]
    """The headings and lead-ins above it, outermost first."""


def rules_in(text: str) -> list[Rule]:
    rules = _json_rules(text) or _in_blocks(Node(_PARSER.parse(_tidied(text))).children, ())
    return [rule for rule in rules if not _NO_RULE.fullmatch(rule.text)]


def _tidied(text: str) -> str:
    """Text less our own brief, comments and bare tags. Every line keeps its number."""
    start, end = brief_span(text) or (0, 0)
    text = text[:start] + "\n" * text.count("\n", start, end) + text[end:]
    return "\n".join(
        line if in_code else "" if _TAG_LINE.fullmatch(line) else _OTHER_BULLET.sub(r"\1- ", line)
        for line, in_code in visible_lines(text.replace("\xa0", " "))
    )


def _in_blocks(nodes: Sequence[Node], context: tuple[str, ...]) -> list[Rule]:
    rules: list[Rule] = []
    headings: dict[str, str] = {}
    for heading, body in _sections(nodes):
        if heading:
            title = _text(heading)
            headings = {tag: text for tag, text in headings.items() if tag < heading.tag}
            if _heading_is_rule(heading, body):
                rules.append(Rule(title, _line(heading), (*context, *headings.values())))
            headings[heading.tag] = title
        rules += _in_section(body, (*context, *headings.values()))
    return rules


def _sections(nodes: Sequence[Node]) -> list[tuple[Node | None, list[Node]]]:
    sections: list[tuple[Node | None, list[Node]]] = [(None, [])]
    for node in nodes:
        if node.type == "heading":
            sections.append((node, []))
        elif node.type in ("hr", "fence") and not node.content.strip():
            continue
        elif node.type != "paragraph" or not _NO_RULE.fullmatch(_text(node)):
            sections[-1][1].append(node)
    return sections


def _heading_is_rule(heading: Node, body: Sequence[Node]) -> bool:
    """A sentence, with nothing below it or with an order in it. Titles capitalise their words."""
    title = _text(heading)
    if re.match(r"(?i)[\W\d]*(?:always|never|don['’]t|do not) \w+ \w", title):
        return not title.endswith(":")
    lower_case = sum(word.islower() for word in title.split())
    return (
        not body and (lower_case >= _LABEL_WORDS or heading.markup == "-") and not is_label(title)
    )


def _in_section(nodes: Sequence[Node], context: tuple[str, ...]) -> list[Rule]:
    rules: list[Rule] = []
    for at, node in enumerate(nodes):
        before = nodes[at - 1].type if at else ""
        after = nodes[at + 1].type if at + 1 < len(nodes) else ""
        text = _text(node)
        if node.type == "blockquote":
            rules += _in_blocks(node.children, context)
        elif node.type in (*_LISTS, "table"):
            has_lead_in = before == "paragraph" and rules and _is_lead_in(rules[-1].text)
            rules += _led_by(rules.pop(), [node]) if has_lead_in else _items(node, context)
        elif (rules and len(rules[-1].text) <= LONGEST_RULE) and (
            node.type == "fence"
            or (before == "paragraph" and rules[-1].text.endswith(":"))
            or (after == "fence" and _EXAMPLE_LABEL.fullmatch(text))
            or _REASON.match(text)
        ):
            rules[-1] = replace(rules[-1], text=f"{rules[-1].text}\n{text}")
        elif node.type == "fence":
            rules.append(Rule(text, _line(node) + 1, context))
        else:
            rules += _in_paragraph(text, _line(node), context)
    return rules


def _led_by(lead: Rule, nodes: Sequence[Node]) -> list[Rule]:
    """A lead-in and what it introduces. A list of mere names is one rule with its lead-in."""
    whole = "\n".join([lead.text, *map(_text, nodes)])
    items = _in_section(nodes, (*lead.context, one_line(lead.text)))
    if len(whole) <= LONGEST_RULE and all(is_label(item.text) for item in items):
        return [replace(lead, text=whole)]
    says_more = len(lead.text.split()) > _LEAD_IN_WORDS or not _is_lead_in(lead.text)
    return [lead, *items] if says_more else items


def _items(node: Node, context: tuple[str, ...]) -> list[Rule]:
    if node.type == "table":
        return [Rule(text, line, context) for line, text in _rows(node)]
    return [rule for item in node.children for rule in _in_item(item, context)]


def _in_item(item: Node, context: tuple[str, ...]) -> list[Rule]:
    """A bullet keeps its sub-bullets, unless it is only a label for them."""
    if not item.children or item.children[0].type != "paragraph":
        return _in_blocks(item.children, context)
    first, *rest = item.children
    lead, whole = Rule(_text(first), _line(item), context), _text(item)
    introduces_list = _is_lead_in(lead.text) and rest and rest[0].type in _LISTS
    if rest and (introduces_list or len(whole) > LONGEST_RULE) and rest[0].type != "fence":
        return _led_by(lead, rest)
    return [replace(lead, text=whole)] if rest else list(_split_if_long(lead))


def _in_paragraph(text: str, line: int, context: tuple[str, ...]) -> Iterator[Rule]:
    """Many files put one rule on each line, with no bullets or blank lines."""
    lines = text.split("\n")
    if not all(_are_apart(one, other) for one, other in pairwise(lines)):
        yield from _split_if_long(Rule(text, line, context))
        return
    lead_in: tuple[str, ...] = ()
    for at, each in enumerate(lines):
        if each.endswith(":") and at + 1 < len(lines) and len(each.split()) <= _LEAD_IN_WORDS:
            lead_in = (each,)
        else:
            yield from _split_if_long(Rule(each, line + at, (*context, *lead_in)))


def _are_apart(line: str, following: str) -> bool:
    if following[:1].islower() or line.endswith((",", ";")) or _REASON.match(following):
        return False
    return line.rstrip("*`)").endswith((*_SENTENCE_ENDS, ":")) or len(line) < _WRAPPED


def _split_if_long(rule: Rule) -> Iterator[Rule]:
    text, line, start = rule.text, rule.line, 0
    while len(text) - start > LONGEST_RULE:
        window = text[start : start + LONGEST_RULE]
        ends = [match.end() for match in re.finditer(r"[.!?]\s|[。！]", window)]
        cut = ends[-1] if ends else max(window.rfind("\n"), window.rfind(" ")) + 1 or len(window)
        yield replace(rule, text=window[:cut].strip(), line=line)
        line, start = line + window[:cut].count("\n"), start + cut
    yield replace(rule, text=text[start:].strip(), line=line)


def is_label(text: str) -> bool:
    # Chinese and Japanese put no spaces between words, which have about two characters.
    return len(text.split()) + len(re.findall("[\u3040-\u9fff]", text)) // 2 <= _LABEL_WORDS


def _is_lead_in(text: str) -> bool:
    if text.rstrip("*_ ").endswith((":", "：")):
        return "```" not in text
    return is_label(text) and not text.endswith(_SENTENCE_ENDS)


def _line(node: Node) -> int:
    return node.map[0] + 1 if node.map else 1


def _text(node: Node) -> str:
    """A block as Markdown, less the indentation and marks of the blocks around it."""
    if node.type == "inline":
        return "\n".join(line.strip() for line in node.content.split("\n"))
    if node.type == "fence":
        return f"```{node.info.strip()}\n{node.content.rstrip()}\n```"
    if node.type == "table":
        return "\n".join(text for _, text in _rows(node))
    if node.type in _LISTS:
        return "\n".join("- " + textwrap.indent(_text(x), "  ").lstrip() for x in node.children)
    return "\n".join(map(_text, node.children))


def _rows(table: Node) -> Iterator[tuple[int, str]]:
    """Each row's line, and its cells with their columns' names."""
    header, *rows = (row for part in table.children for row in part.children)
    names = [_text(cell) for cell in header.children]
    for row in rows:
        cells = zip(names, map(_text, row.children), strict=False)
        yield _line(row), " | ".join(f"{n}: {cell}" if n else cell for n, cell in cells if cell)


def _json_rules(text: str) -> list[Rule]:
    """Some `.cursorrules` files are JSON. Each sentence in one is a rule."""

    position, line = 0, 1

    def walk(value: object, keys: tuple[str, ...]) -> Iterator[Rule]:
        nonlocal position, line
        if isinstance(value, dict):
            for key, item in value.items():
                yield from walk(item, (*keys, key))
        elif isinstance(value, list):
            for item in value:
                yield from walk(item, keys)
        elif isinstance(value, str) and not is_label(value):
            found = max(text.find(json.dumps(value, ensure_ascii=False), position), position)
            position, line = found, line + text.count("\n", position, found)
            yield Rule(value.strip(), line, keys)

    try:
        return list(walk(json.loads(text), ())) if text.lstrip().startswith("{") else []
    except (ValueError, RecursionError):
        return []
