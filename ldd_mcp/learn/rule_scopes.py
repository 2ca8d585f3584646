"""The parts of a rule file, each with the globs that confine its rules.

Front matter is read line by line, as it is often not valid YAML: Cursor writes `globs: *.ts,*.tsx`.
"""

import re

import yaml

#: Globs, and Markdown after as many blank lines as put it where the file has it.
Part = tuple[tuple[str, ...], str]


_FRONT_MATTER = re.compile(
    r"\s*---[ \t]*\n((?:(?:[\w-]+[ \t]*:|[ \t#\]-]|(?=\n))[^\n]*\n)*?)(?:---|\.\.\.)[ \t]*(?:\n|\Z)"
)
_SCOPE = re.compile(r"^(?:globs|paths|applyTo)[ \t]*:(.*(?:\n(?:[ \t\]-].*)?)*)", re.M | re.I)
_ALWAYS = re.compile(r"^alwaysApply[ \t]*:[ \t]*['\"]?true", re.M | re.I)
_GLOB = re.compile(r"(?:\{[^{}\n]*\}|[^,\n])+")
_EVERYWHERE = {"*", "**", "**/*", "**/*.*", "*.*"}


def scoped_parts(name: str, text: str, problems: list[str]) -> list[Part]:
    is_yaml = name.endswith((".yaml", ".yml"))
    return _in_coderabbit(name, text, problems) if is_yaml else [_after_front_matter(text)]


def _after_front_matter(text: str) -> Part:
    match = _FRONT_MATTER.match(text)
    if not match or not re.search(r"^[\w-]+[ \t]*:", match[1], re.M):
        return (), text
    body = "\n" * match[0].count("\n") + text[match.end() :]
    scope = _SCOPE.search(match[1])
    return (_globs_in(scope[1]) if scope and not _ALWAYS.search(match[1]) else ()), body


def _globs_in(value: str) -> tuple[str, ...]:
    value = re.sub(r"(?<!\S)#.*", "", value).strip()
    if value.startswith("[") and value.endswith("]"):
        value = value[1:-1]
    found = (item.strip().removeprefix("- ").strip("'\" \t") for item in _GLOB.findall(value))
    globs = tuple(dict.fromkeys(each for each in found if each not in ("", "null", "~", "|", ">")))
    return globs if _EVERYWHERE.isdisjoint(globs) else ()


def _in_coderabbit(name: str, text: str, problems: list[str]) -> list[Part]:
    """CodeRabbit's instructions for paths, and its custom checks."""

    def child(node: object, *keys: str) -> yaml.Node | None:
        for key in keys:
            pairs = node.value if isinstance(node, yaml.MappingNode) else []
            node = next((value for name, value in pairs if name.value == key), None)
        return node if isinstance(node, yaml.Node) else None

    try:
        # Nodes, unlike values, know their lines.
        reviews = child(yaml.compose(text, yaml.SafeLoader), "reviews")
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        problems.append(f"Skipped {name}: it is not valid YAML{where}. Correct it.")
        return []
    found = []
    for keys in (["path_instructions"], ["pre_merge_checks", "custom_checks"]):
        listed = child(reviews, *keys)
        for item in listed.value if isinstance(listed, yaml.SequenceNode) else []:
            path, words = child(item, "path"), child(item, "instructions")
            if isinstance(words, yaml.ScalarNode):
                above = words.start_mark.line + (words.style in ("|", ">"))
                globs = _globs_in(path.value) if isinstance(path, yaml.ScalarNode) else ()
                found.append((globs, "\n" * above + words.value))
    return found
