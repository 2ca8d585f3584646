import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ldd_mcp.diff.file_kinds import BRIEF_END, BRIEF_START
from ldd_mcp.instructions import StatedRules
from ldd_mcp.learn.instruction_files import instruction_candidates
from ldd_mcp.learn.markdown_rules import LONGEST_RULE, rules_in
from ldd_mcp.learn.rule_scopes import scoped_parts

A, B = "Keep money in whole cents.", "Never log a card number."
CODE = "```py\n# no heading\n- no bullet\n```"


@pytest.mark.parametrize(
    "text",
    [
        f"- {A}\n- {B}",
        f"1) {A}\n\n2) {B}",
        f"• {A}\n• {B}",
        f"{A}\n{B}",
        f"{A}\n\n---\n\n{B}",
        f"    {A}\n\n    {B}",
        f"> - {A}\n> - {B}",
        f"<rules>\n- {A}\n- {B}\n</rules>",
        f"- **Billing**\n\t- {A}\n\t- {B}",
        f"Rules:\n{A}\n{B}",
        f"# {A}\n# {B}",
        f"- {A} <!-- why? -->\n<!--\n- Use black.\n-->\n- {B}",
        f"- {A}\n{BRIEF_START}\n- l_00000a a lesson of ours\n{BRIEF_END}\n- {B}",
        f"@docs/more.md\n\n- [Style](#style)\n\n## Style\n\n- {A}\n-\n- {B}",
        f'{{"name": "shop", "rules": {{"money": ["{A}", "{B}"]}}}}',
    ],
)
def test_each_way_to_write_two_rules_gives_those_two(text):
    assert [rule.text for rule in rules_in(text)] == [A, B]


@pytest.mark.parametrize(
    "text",
    [
        "Keep money in whole cents, because\nthe ledger rejects fractions.",
        "All of the amounts that cross the boundary of the billing service are of type\nDecimal.",
        f"{A}\n{CODE}",
        f"{A}\n**Why:** the ledger rejects fractions.",
        "@a" * 40 + " is one odd word.",
        "Never import these:\n- `flask`\n- `django`",
    ],
)
def test_a_rule_stays_whole(text):
    assert [rule.text for rule in rules_in(text)] == [text]


def test_a_bullet_keeps_its_details_and_examples():
    text = f"- {A}\n  - Round half up.\n    - Even for tax.\n- {B}\n\nBad:\n{CODE}\n\nGood:\n{CODE}"
    assert [rule.text for rule in rules_in(text)] == [
        f"{A}\n- Round half up.\n  - Even for tax.",
        f"{B}\nBad:\n{CODE}\nGood:\n{CODE}",
    ]


def test_headings_and_lead_ins_are_context():
    text = f"# Shop\n## Git\nNever:\n- push to the main branch\n### Tags\n## Money\n{A}\n"
    assert [(rule.text, rule.line, rule.context) for rule in rules_in(text)] == [
        ("push to the main branch", 4, ("Shop", "Git", "Never:")),
        (A, 7, ("Shop", "Money")),
    ]


def test_a_row_is_a_rule_with_its_columns_names():
    text = "| Avoid | Use |\n|---|---|\n| `pip` | `uv` |\n| `a \\| b` | |\n"
    assert [(rule.text, rule.line) for rule in rules_in(text)] == [
        ("Avoid: `pip` | Use: `uv`", 3),
        ("Avoid: `a | b`", 4),
    ]


def test_long_prose_is_split_between_sentences_and_none_is_lost():
    text = " ".join(f"Rule {n} holds for every order." for n in range(200))
    parts = [rule.text for rule in rules_in(text)]
    assert " ".join(parts) == text
    assert all(len(part) <= LONGEST_RULE and part.endswith(".") for part in parts)


@pytest.mark.parametrize(
    ("header", "globs"),
    [
        ("globs: *.ts,web/**/*.{js,jsx}\nalwaysApply: false", ("*.ts", "web/**/*.{js,jsx}")),
        ("description: a: b\nglobs: [\"*.rs\", 'b/*'] # rust", ("*.rs", "b/*")),
        ('globs: [\n  "a/*",\n  "b/*"\n]', ("a/*", "b/*")),
        ('paths:\n  - "src/**"\n\n  - lib/*.py\ntags:\n  - x', ("src/**", "lib/*.py")),
        ("applyTo: '**/*.cs, **/*.fs'", ("**/*.cs", "**/*.fs")),
        ('applyTo: "**"', ()),
        ("globs: *.py\nalwaysApply: true", ()),
        ("description: \nglobs: \nalwaysApply: false", ()),
    ],
)
def test_front_matter_gives_globs_and_no_rule(header, globs):
    [(found, body)] = scoped_parts("a.mdc", f"---\n{header}\n---\n{A}", [])
    assert found == globs
    assert [(rule.text, rule.line) for rule in rules_in(body)] == [(A, header.count("\n") + 4)]


def test_rules_between_two_dividers_are_not_front_matter():
    text = f"---\n- {A}\n- {B}\n---\n"
    assert scoped_parts("a.md", text, []) == [((), text)]


PIECES = st.sampled_from(
    [
        *("- ", "  - ", "1. ", "> ", "# ", "\t", "    ", "• ", "\n", "\n\n", "\r", "\0", "\x85"),
        *("```", "~~~", "`", "<!--", "-->", "<a>", "---\n", "===", "| a | b |\n", "|-|-|\n"),
        *("globs: ", "{", "[", '"', "@CLAUDE.md", "@../x.md", ":", "Bad:", "**", "\xa0", A, B),
        *(BRIEF_START, BRIEF_END, "规则。"),
    ]
)


@settings(max_examples=300)
@given(st.lists(PIECES, max_size=40).map("".join).map(str.encode) | st.binary(max_size=60))
def test_any_file_gives_sound_candidates(tmp_path, monkeypatch, data):
    monkeypatch.setattr("ldd_mcp.learn.rule_files.list_files", lambda root: ([], True))
    (tmp_path / "CLAUDE.md").write_bytes(data)
    candidates = instruction_candidates(tmp_path, [])
    assert len({each.id for each in candidates}) == len(candidates)
    stated = StatedRules(tmp_path, ["CLAUDE.md"], follow_imports=True)
    for each in candidates:
        assert each.text.strip().encode()
        assert 1 <= each.line <= data.count(b"\n") + data.count(b"\r") + 1
        assert stated.include("Reworded by an agent.", [each.id])


@given(st.lists(st.tuples(st.integers(0, 3), st.sampled_from(["", ":", "."])), max_size=12))
def test_no_bullet_is_lost_however_lists_nest(shape):
    bullets = [f"keep item{n}x in whole cents{end}" for n, (_, end) in enumerate(shape)]
    text = "\n".join(f"{'  ' * depth}- {x}" for (depth, _), x in zip(shape, bullets, strict=True))
    found = "\n".join(part for rule in rules_in(text) for part in (rule.text, *rule.context))
    assert all(bullet in found for bullet in bullets)
