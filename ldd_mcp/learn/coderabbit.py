"""The rules in CodeRabbit's settings: its instructions for paths, and its custom checks."""

from ldd_mcp.learn.front_matter import globs_in


def instructions(name: str, text: str, problems: list[str]) -> list[tuple[tuple[str, ...], str]]:
    """Each one's globs and Markdown, after as many blank lines as put it where the file has it."""
    import yaml

    def child(node: object, *keys: str) -> "yaml.Node | None":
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
                globs = globs_in(path.value) if isinstance(path, yaml.ScalarNode) else ()
                found.append((globs, "\n" * above + words.value))
    return found
