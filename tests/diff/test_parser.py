import difflib
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ldd_mcp.diff.parser import DiffError, parse_diff, parse_saved_diff
from tests.support.repository import added, commit, git, write

DIFF = "--- a/a.py\n+++ b/a.py\n@@ -1,2 +1,3 @@\n one\n+twö\n three\n"
LOOKALIKES = ["a", "b", "", "++ b/x", "-- a/x", "@@ -1 +1 @@", "diff --git a/x b/x", "\\ x", "a\fb"]
NAMES = [
    "a b.py",
    "a b/b c",
    "é.py",
    'q"uote',
    "tab\there",
    "new\nline",
    "back\\slash",
    "b/a",
    "-x",
]


def parsed(data):
    return added(parse_saved_diff(data))


@given(*[st.lists(st.sampled_from(LOOKALIKES), max_size=12)] * 2, st.integers(0, 3))
def test_added_lines_are_those_that_the_differ_added(old, new, context):
    diff = list(difflib.unified_diff(old, new, "a/f", "b/f", n=context, lineterm=""))
    expected = [
        (index + 1, new[index])
        for kind, _, _, start, end in difflib.SequenceMatcher(None, old, new).get_opcodes()
        if kind != "equal"
        for index in range(start, end)
    ]
    found = [(change.path, list(change.added)) for change in parse_diff(diff * 2)]
    assert found == ([("f", expected)] * 2 if diff else [])
    for change in parse_diff(diff):
        restored = [(n, 1, text) for n, text in enumerate(new, 1) if (n, text) not in change.added]
        restored += [(n, 0, text) for n, text in change.removed]
        assert [text for *_, text in sorted(restored, key=lambda line: line[:2])] == old


@settings(max_examples=300)
@given(
    st.lists(
        st.sampled_from(
            [
                *DIFF.encode().splitlines(keepends=True),
                *(b"diff --git ", b"diff --cc ", b'"', b"\\", b"\\377", b"rename to ", b"\n"),
                *(b"+++ ", b"--- ", b"@@@ -1 -1 +1,2 @@@\n", b"\xff\xfe", b"\x1b[1m", b"/dev/null"),
            ]
        )
        | st.binary(max_size=4)
    )
)
def test_any_bytes_are_parsed_or_refused(parts):
    with suppress(DiffError):
        for lines in parsed(b"".join(parts)).values():
            assert all("\n" not in text for _, text in lines)


@pytest.mark.parametrize(
    "data",
    [
        DIFF.encode("utf-8-sig"),
        DIFF.replace("\n", "\r\n").encode(),
        DIFF.replace("\n", "\r\n").encode("utf-16"),
        DIFF.rstrip().encode(),
        DIFF.replace(" three", "").encode(),
        DIFF.replace("a/a.py", "old/a.py\t2026-01-31").replace("b/a.py", "new/a.py\t2026").encode(),
        DIFF.replace("a/a.py", "a.py.orig").replace("b/a.py", "a.py").encode(),
        f"Subject: a change\n\n---\n a.py | 1 +\n\n{DIFF}-- \n2.39.5\n".encode(),
    ],
)
def test_a_diff_is_read_as_people_save_it(data):
    assert parsed(data) == {"a.py": [(2, "twö")]}


@pytest.mark.parametrize(
    "text",
    ["hello", "diff --git a/a b/a\r--- a/a\r", DIFF[:-7], DIFF[22:], DIFF.replace("+1,3", "+x")],
)
def test_what_is_not_a_whole_diff_is_refused(text):
    with pytest.raises(DiffError):
        parsed(text.encode())


@pytest.mark.parametrize(
    "setting",
    ["diff.noprefix=true", "diff.mnemonicPrefix=true", "color.ui=always", "core.quotePath=no"],
)
def test_odd_names_survive_each_style_of_git_diff(root, setting):
    commit(root, {"old name": "kept\n" * 9, "gone": "x\n"})
    (root / "gone").unlink()
    (root / "old name").rename(root / "nëw name")
    write(root, dict.fromkeys(NAMES, "new") | {"image": b"\0"})
    git(root, "add", "-A")
    expected = {name: [(1, "new")] for name in NAMES} | {"gone": [], "image": [], "nëw name": []}
    assert parsed(git(root, "-c", setting, "diff", "--cached")) == expected


def test_a_merges_diff_adds_only_what_neither_parent_had():
    diff = b"diff --cc f\n--- a/f\n+++ b/f\n@@@ -1,2 -1,1 +1,3 @@@\n +ours\n+ theirs\n- x\n++both\n"
    assert parsed(diff) == {"f": [(3, "both")]}


def test_a_move_and_a_deletion_are_told(root):
    commit(root, {"old name": "kept\n" * 9, "gone": "x\n"})
    (root / "gone").unlink()
    (root / "old name").rename(root / "nëw")
    commit(root)
    found = parse_saved_diff(git(root, "format-patch", "--stdout", "-1"))
    assert [(each.path, each.deleted, each.moved_from, [*each.removed]) for each in found] == [
        ("gone", True, None, [(1, "x")]),
        ("nëw", False, "old name", []),
    ]


def test_a_terminals_padding_is_no_part_of_a_name():
    lines = ["diff --git a/b.py b/b.py", "--- a/b.py", "+++ b/b.py", "@@ -0,0 +1 @@", "+x"]
    for some in (lines, lines[1:]):
        (change,) = parse_saved_diff("".join(f"{line}   \n" for line in some).encode())
        assert change.path == "b.py"
