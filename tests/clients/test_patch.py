import difflib
from collections import Counter
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from ldd_mcp.clients.patch import patch_edits
from ldd_mcp.diff.change import split_lines, written
from tests.support.project_files import write

PATCH = """*** Begin Patch
*** Delete File: gone.py
*** Update File: old.py
*** Move to: ../new name.py
@@ def second():
     x = 1
-    return x
+    return 2
@@
 # end
+print("*** Add File: no.py")
*** End of File
*** Add File: /elsewhere/b.py
+first
+
++third
*** End Patch
+after the end
"""
MOVED = """def first():
    x = 1
    return 2
def second():
    x = 1
    return 2
# end
print("*** Add File: no.py")
"""


def test_several_files_a_move_and_an_anchor(tmp_path):
    (tmp_path / "sub").mkdir()
    write(tmp_path / "new name.py", MOVED.replace("\n", "\r\n"))
    for patch in (PATCH, PATCH.replace("\n", "\r\n")):
        deleted, moved, created = patch_edits(patch, str(tmp_path / "sub"))
        assert (Path(deleted.path).name, deleted.deleted) == ("gone.py", True)
        assert Path(moved.path).resolve() == tmp_path / "new name.py"
        assert (moved.moved_from, moved.text()) == (str(tmp_path / "sub/old.py"), MOVED)
        assert moved.removed == [(6, "    return x")]
        assert moved.added == [(6, "    return 2"), (8, 'print("*** Add File: no.py")')]
        assert str(created.path) == "/elsewhere/b.py"
        assert created.added == [(1, "first"), (2, ""), (3, "+third")]


def test_a_line_that_is_removed_and_added_again_is_not_new(tmp_path):
    (edit,) = patch_edits("*** Update File: a\n@@\n-a\n-b\n+a\n+c\n", str(tmp_path))
    assert edit.added == [(0, "c")]


LINES = st.lists(st.sampled_from(["a", "b", "c", "  c", "", "+", "@@", "*** x", "\f"]), max_size=12)


def text_of(lines):
    return "".join(f"{line}\n" for line in lines)


@given(before=LINES, after=LINES)
def test_a_real_patch_s_lines_are_found_where_they_stand(tmp_path, before, after):
    diff = list(difflib.unified_diff(before, after, lineterm="", n=12))[2:]
    body = ("@@" if line.startswith("@@") else line for line in diff)
    write(tmp_path / "f", text_of(after))
    (edit,) = patch_edits(f"*** Update File: f\n{text_of(body)}", str(tmp_path))
    assert all(number and after[number - 1] == line for number, line in edit.added)
    assert {line for _, line in edit.added} >= set(after) - set(before)


@given(LINES, LINES)
def test_added_lines_are_exactly_those_that_grew_in_number(before, after):
    change = written(Path("f"), text_of(after), text_of(before))
    found, removed = change.added, Counter(line for _, line in change.removed)
    assert removed == Counter(before) - Counter(after)
    assert all(after[number - 1] == line for number, line in found)
    texts = [line for _, line in found]
    for line in set(after):
        assert texts.count(line) == max(after.count(line) - before.count(line), 0)


PIECES = ["*** Update File: ", "*** Add File: ", "*** Move to: ", "@@", "+", "-", "\n", "\r", "\0"]


@given(pieces=st.lists(st.sampled_from([*PIECES, "f", ".", " ", "\ud800"]), max_size=30))
def test_any_text_gives_only_lines_that_it_marks_as_added(tmp_path, pieces):
    patch = "".join(pieces)
    for edit in patch_edits(patch, str(tmp_path)):
        assert all(f"+{line}" in split_lines(patch) for _, line in edit.added)
