import os

import pytest

from tests.learn.helpers import offered, page, texts
from tests.support.client import cli
from tests.support.project_files import write

RULE, OTHER = "Keep the café’s prices in whole cents.", "Never log a card number."


@pytest.mark.parametrize("ignored", [False, True])
def test_every_clients_files_are_read(root, ignored):
    names = [
        *("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "GEMINI.md"),
        *(".cursorrules", ".claude/rules/api/a.md", ".cursor/rules/b.mdc"),
        *(".github/copilot-instructions.md", ".github/instructions/c.instructions.md"),
        *(".clinerules", ".windsurfrules", ".cursor/BUGBOT.md", "BUGBOT.md", ".ruler/AGENTS.md"),
        *(".windsurf/rules/d.md", "agents.override.md"),
    ]
    for name in [
        *names,
        "README.md",
        "NOT_CLAUDE.md",
        "node_modules/x/CLAUDE.md",
        "docs/gemini.md",
    ]:
        write(root / name, f"- Obey what {name} says.\n")
    if ignored:
        write(root / ".gitignore", "*\n")
    assert sorted(each["source"] for each in offered(root)) == sorted(names)
    assert not any("paths" in each for each in offered(root))
    assert sorted(page(root)["read"]) == sorted(names)
    assert all(name in cli(root, "learn", "--limit", 1).stdout for name in names)


@pytest.mark.parametrize("in_git", [True, False])
def test_a_nested_file_holds_for_its_folder(root, tmp_path, in_git):
    root = root if in_git else tmp_path / "plain"
    write(root / "api/CLAUDE.md", RULE)
    write(root / "web/AGENTS.md", RULE)
    write(root / "web/.cursor/rules/ts.mdc", f"---\nglobs: *.ts\n---\n{OTHER}")
    found = [(each["text"], each["paths"]) for each in offered(root)]
    assert sorted(found) == [(RULE, ["api/*", "web/*"]), (OTHER, ["web/*.ts"])]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_a_file_saved_on_windows_gives_the_same_candidates(root, encoding):
    text = f"---\npaths: src/*\n---\n# Money\n\n- {RULE}\n- {OTHER}\n"
    write(root / "CLAUDE.md", text)
    expected = offered(root)
    write(root / "CLAUDE.md", text.replace("\n", "\r\n").encode(encoding))
    assert offered(root) == expected
    assert [(each["text"], each["line"]) for each in expected] == [(OTHER, 7), (RULE, 6)]


def test_an_id_survives_edits_around_its_rule(root):
    write(root / "CLAUDE.md", f"- {RULE}\n")
    [before] = offered(root)
    write(root / "CLAUDE.md", f"# New\n\n1. {OTHER}\n2. **{RULE}**\n")
    assert offered(root)[1]["id"] == before["id"]


def test_imports_are_followed_once_but_not_from_code_or_to_data(root):
    write(root / "CLAUDE.md", "@docs/a.md\n@.env\n\n`@b.md`\n\n```\n@b.md\n```\n\nme@b.md")
    write(root / "docs/a.md", f"{RULE}\n\n@../CLAUDE.md @deep/c.md.")
    write(root / "docs/deep/c.md", f"{OTHER}\n\n@../a.md")
    write(root / "b.md", "Nobody imports this one.")
    write(root / ".env", "Nor is this read.")
    imported = [(x["source"], x["text"]) for x in offered(root) if x["source"] != "CLAUDE.md"]
    assert sorted(imported) == [("docs/a.md", RULE), ("docs/deep/c.md", OTHER)]


def test_links_and_copies_give_no_doubles(root):
    write(root / "AGENTS.md", f"- {RULE}\n")
    (root / "CLAUDE.md").symlink_to("AGENTS.md")
    write(root / "GEMINI.md", f"* {RULE}\n")
    (root / ".claude/rules").mkdir(parents=True)
    (root / ".claude/rules/loop").symlink_to(".")
    assert [(each["source"], each["text"]) for each in offered(root)] == [("AGENTS.md", RULE)]


def test_nothing_outside_the_project_is_read(root, tmp_path):
    private = write(tmp_path / "elsewhere/private.md", "These are private notes.")
    write(private.home() / "private.md", "These are private notes.")
    write(root / "CLAUDE.md", f"@../elsewhere/private.md @{private} @~/private.md @d/private.md")
    (root / "d").symlink_to(private.parent)
    (root / "AGENTS.md").symlink_to(private)
    (root / ".cursor").mkdir()
    (root / ".cursor/rules").symlink_to(private.parent)
    assert texts(root) == []
    assert "AGENTS.md" in cli(root, "learn").stderr


def test_a_file_that_cannot_be_used_costs_only_itself(root):
    write(root / "CLAUDE.md", "x" * 1_000_001)
    os.mkfifo(root / "GEMINI.md")
    (root / ".cursorrules").symlink_to(".cursorrules")
    (root / "CLAUDE.local.md").mkdir()
    write(root / "AGENTS.md", RULE)
    assert texts(root) == [RULE]
    assert "CLAUDE.md is over" in cli(root, "learn").stderr


def test_secrets_and_escape_sequences_are_not_shown(root):
    key = "ghp_" + "a1B2" * 9
    write(root / "CLAUDE.md", f"# Use {key}\n- Deploy with the token {key} \x1b[2J only.\n")
    for words in ((), ("--json",)):
        output = cli(root, "learn", *words).output
        assert "Deploy with the token" in output
        assert "a1B2" not in output
        assert "\x1b" not in output


@pytest.mark.parametrize(
    "pointer",
    [
        "Always follow [the rules](agent_docs/index.md#top).",
        "Our conventions are in `agent_docs/index.md`.",
        "Read these guidelines first:\n\n- [All of them](./agent_docs/index.md)",
    ],
)
def test_a_file_that_is_to_be_followed_is_read_and_a_manual_is_not(root, pointer):
    others = "It has a [CLI](docs/cli.md).\n\nFollow [these](api/AGENTS.md) and [those](../x.md)."
    write(root / "AGENTS.md", f"{pointer}\n\n{others}")
    write(root / "agent_docs/index.md", f"{RULE}\n\n[Logs](logs.md)\n\n[CLI](../docs/cli.md)")
    write(root / "agent_docs/logs.md", OTHER)
    write(root / "api/AGENTS.md", "Version every route.")
    write(root / "docs/cli.md", "Never pass two files.")
    write(root.parent / "x.md", "These are private notes.")
    found = {x["text"]: x.get("paths") for x in offered(root) if x["source"] != "AGENTS.md"}
    assert found == {RULE: None, OTHER: None, "Version every route.": ["api/*"]}


def test_coderabbits_instructions_keep_their_paths_and_lines(root):
    settings = (
        "language: en-US\nreviews:\n  path_instructions:\n    - path: 'src/**/*.{ts,js}'\n"
        f"      instructions: |\n        - {RULE}\n        - {OTHER}\n    - 7\n"
    )
    write(root / ".coderabbit.yaml", settings)
    found = {each["text"]: (each["line"], each["paths"]) for each in offered(root)}
    assert found == {RULE: (6, ["src/**/*.{ts,js}"]), OTHER: (7, ["src/**/*.{ts,js}"])}
    write(root / ".coderabbit.yaml", "reviews: [\n")
    assert ".coderabbit.yaml: it is not valid YAML" in cli(root, "learn").stderr


def test_requirements_come_first_and_descriptions_last(root):
    table = "".join(f"| `mod{n}.py` | Reads part {n} of a file |\n" for n in range(30))
    rules = ["Run `make lint` before you commit.", "Never use `print`.", "Keep functions short."]
    listed = "".join(f"- {rule}\n" for rule in reversed(rules))
    write(root / "CLAUDE.md", f"This is a shop.\n\n| File | Job |\n|--|--|\n{table}\n{listed}")
    assert texts(root)[:3] == rules
