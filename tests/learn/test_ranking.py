import pytest

from tests.learn.helpers import texts
from tests.support.project_files import write

PLAIN = "Put each migration in its own file."
LINT = "Always run `make lint` before you commit."


def ranked(root, *sections):
    write(root / "AGENTS.md", "".join(f"# Part {n}\n\n{x}\n\n" for n, x in enumerate(sections)))
    return texts(root)


@pytest.mark.parametrize(
    "weak",
    [
        "The scheduler will then:\n\n- Return `None` for an empty queue",
        "The cache is set by `CACHE_DIR` (it must be writable).",
        "Always write readable functions.",
        "Never give up too soon.",
        "You must always go through each of the steps here, one by one, for a release:",
        "All of those must succeed.",
        "Use the `deploy` skill for a rollout.",
    ],
)
def test_what_no_change_could_break_waits_behind_a_specific_rule(root, weak):
    rule = "Put each migration in `db/steps`."
    assert ranked(root, weak, rule)[0] == rule


@pytest.mark.parametrize(
    "strong",
    [
        "You will always:\n\n- Return `None` for an empty queue",
        "Use the `deploy` skill before you open a pull request.",
        "Never edit these files: `a.lock` and `b.lock`.",
        "Naming: use `snake_case` for tables.",
    ],
)
def test_a_rule_that_only_resembles_those_keeps_its_place(root, strong):
    assert ranked(root, PLAIN, strong)[-1] == PLAIN


@pytest.mark.parametrize(
    ("first", "again"),
    [
        (LINT, "Never skip `make lint`, since the build rejects stray spaces."),
        (LINT, "Run `make lint` (it calls `ruff check`) to tidy up."),
        ("Never use `make wipe` here.", "`make wipe`: do not use here."),
        ("Always run `make a && make b` before you push.", "Run `make b` to get fresh stubs."),
        ("Always run `./bin/verify` before you push.", "**bin/verify** must pass on Fridays too."),
        (
            "Never call `os.exit` in a request handler, since the worker pool dies with it.",
            "Keep `os.exit` out of request handlers.",
        ),
    ],
)
def test_a_repeat_in_other_words_waits_behind_the_other_rules(root, first, again):
    assert ranked(root, first, again, PLAIN) == [first, PLAIN, again]


@pytest.mark.parametrize(
    "other",
    [
        "Never run `make lint` on vendored folders.",
        "Run `make lint` and `make docs` for a release.",
    ],
)
def test_another_rule_about_the_same_command_is_no_repeat(root, other):
    assert ranked(root, LINT, other, PLAIN) == [LINT, other, PLAIN]


def test_a_command_that_one_folder_asks_for_is_still_new_to_another(root):
    write(root / "api/AGENTS.md", LINT)
    write(root / "web/AGENTS.md", "Run `make lint` after changing a template.")
    assert ranked(root, PLAIN)[-1] == PLAIN
