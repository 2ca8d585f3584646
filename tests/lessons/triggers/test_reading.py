import json
import random
from dataclasses import replace

import pytest

from ldd_mcp.diff import changes
from ldd_mcp.diff.change import Change, new_file, written
from ldd_mcp.diff.file_kinds import LANGUAGES
from ldd_mcp.diff.parser import parse_saved_diff
from ldd_mcp.lessons.triggers.firing import fires, scan
from ldd_mcp.lessons.triggers.reading import reads
from tests.support.repository import commit, git, write
from tests.support.triggers import trigger

FLOAT = trigger(r"\bfloat\(", bad="total = float(price)", good="total = Decimal(price)")
TIMEOUT = trigger(
    r"\b(requests|session)\.(get|post)\(",
    r"\btimeout\s*=",
    bad="reply = requests.get(url)",
    good="reply = requests.get(\n    url, timeout=10)",
)
CALL = "r = requests.get(\n    url,\n    timeout=5,\n)\n"


def lines(lesson, new, old="", path="a.py"):
    return [finding.line for finding in fires(lesson, written(path, new, old))]


@pytest.mark.parametrize(
    ("old", "new", "found"),
    [
        ("", CALL + "requests.get(b)\n", [5]),
        ("", "requests.get(a); requests.get(b, timeout=1)\n", [1]),
        (CALL, CALL.replace("    timeout=5,\n", ""), [1]),
        (CALL, CALL.replace("timeout=5", "# timeout=5"), [1]),
        (CALL, CALL.replace("r =", "reply ="), []),
        (CALL, CALL.replace("=5", "=9"), []),
        ("requests.get(a)\n" + CALL, "requests.get(a)\n", []),
        ("", "with requests.get(a) as r:\n    requests.get(b, timeout=1)\n", [1]),
        ("", "def f(timeout=3):\n    if a:\n        return requests.get(é)\n", [3]),
        ("", "if a:\n    b(timeout=1)\nelif requests.get(c, timeout=1):\n    pass\n", []),
        ("", "def broken(:\n" + CALL + "requests.get(b)\n", [6]),
    ],
)
def test_each_statement_is_judged_alone_and_whole(old, new, found):
    assert lines(TIMEOUT, new, old) == found


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.ts", "function f() {\n  get(a, {\n    timeout: 1 });\n  get(b);\n}"),
        ("a.go", "package a\nfunc f() { get(a,\n timeout)\n get(b)\n}"),
        ("a.rs", "fn f() {\n  get(a)\n  .timeout(1);\n  get(b)\n}"),
        ("A.java", "class A { void f() {\n get(a,\n timeout);\n get(b);\n}}"),
        ("a.rb", "def f\n get(a,\n timeout: 1)\n get(b)\nend"),
        ("a.cs", "class A { void F() {\n get(a,\n timeout);\n get(b);\n}}"),
        ("a.kt", "fun f() {\n get(a,\n timeout)\n get(b)\n}"),
        ("a.php", "<?php\nget($a,\n$timeout);\nget($b);"),
        ("a.c", "void f() {\n get(a,\n timeout);\n get(b);\n}"),
        ("a.dart", "void f() {\n get(a,\n timeout);\n get(b);\n}"),
    ],
)
def test_statements_in_other_languages(path, text):
    lesson = trigger(r"get\(", "timeout", bad="get(url)", good="get(url, timeout)")
    assert lines(lesson, text, path=path) == [4]


def test_a_body_or_a_comment_counts_where_good_complies_there():
    good = "try:\n    a()\nexcept OSError:\n    raise"
    lesson = trigger("except ", r"\braise\b", bad="except OSError: pass", good=good)
    assert lines(lesson, good + "\nexcept KeyError:\n    pass\n") == [5]
    lesson = trigger(r"sleep\(", "# why", bad="sleep(1)", good="sleep(1)  # why: a")
    assert lines(lesson, "sleep(\n  1\n)  # why: b\nsleep(2)\n") == [4]


def test_unless_reads_the_added_lines_where_good_complies_elsewhere():
    lesson = trigger(r"open\(", r"close\(", bad="f = open(a)", good="f = open(a)\nf.close()")
    assert lines(lesson, "f = open(a)\ng = open(b)\nf.close()\n") == []


def test_a_saved_diff_is_read_as_text_with_its_context():
    diff = "--- a/a.py\n+++ b/a.py\n@@ -1,3 +1,5 @@\n-r = requests.get(\n+s = requests.get(\n"
    diff += "     url, timeout=5\n )\n+requests.get(b)\n+# float(x)\n"
    found = scan([TIMEOUT, FLOAT], parse_saved_diff(diff.encode())).findings
    assert [each.line for each in found] == [4, 5]


@pytest.mark.parametrize(
    ("path", "text", "found"),
    [
        ("a.py", "# Not float(): it loses cents\nx = 1  # float(x)\n", []),
        ("a.py", 'def f():\n    """é float(x)"""\n    return "float(x)"  # a\n', [3]),
        ("a.js", "/*\nfloat(x)\n*/ float(y) // float(z)\n", [3]),
        ("a.rs", "/// float(x)\nfn f() { float(y) }\n", [2]),
        ("CHANGELOG.md", "No more float().\n", []),
        ("requirements.txt", "float(\n", [1]),
        ("a.sql", "-- float(x)\n", [1]),
        ("a.py", "def (:\n# float(x)\n", [2]),
    ],
)
def test_a_rule_about_code_passes_over_comments_and_prose(path, text, found):
    assert lines(FLOAT, text, path=path) == found
    assert lines(replace(FLOAT, reads="text"), text, path=path)


@pytest.mark.parametrize("suffix", LANGUAGES)
def test_every_language_in_the_table_can_be_asked_for(suffix):
    assert lines(FLOAT, "float(x)\n", path=f"a.{suffix}") == [1]
    assert lines(replace(FLOAT, when='"', reads="code"), '"', path=f"a.{suffix}") == [1]


@pytest.mark.parametrize(
    ("lesson", "reading"),
    [
        (FLOAT, "code"),
        (trigger(r"\bfloat\("), "code"),
        (trigger("^import os", bad="import os"), "code"),
        (trigger(r"SELECT \*", bad='run("SELECT * FROM a")'), "code"),
        (trigger("recieve", bad="We recieve it."), "text"),
        (trigger("recieve", bad='print("we recieve it")'), "text"),
        (trigger("TODO", bad="x = 1  # TODO"), "text"),
        (trigger("type: ignore", bad="f(x)  # type: ignore"), "text"),
        (trigger("@ts-ignore", bad="// @ts-ignore\nf(x)"), "text"),
        (replace(FLOAT, paths=("docs/*",)), "text"),
        (replace(FLOAT, paths=("*.{md,py}",)), "text"),
        (replace(FLOAT, paths=("!*.md",)), "code"),
        (replace(FLOAT, files=("README.md",)), "text"),
    ],
)
def test_what_a_trigger_reads_follows_from_the_lesson(lesson, reading):
    assert reads(lesson) == reading


@pytest.mark.parametrize("path", ["tests/a.py", "src/a.test.ts", "a_test.go", "FooTest.java"])
def test_a_warning_from_other_code_passes_over_tests(path):
    lesson = replace(FLOAT, files=("pay/total.py",))
    assert lines(lesson, "float(x)", path="src/latest.py") == [1]
    assert lines(lesson, "float(x)", path=path) == []
    assert lines(replace(lesson, paths=("*",)), "float(x)", path=path) == []
    for fields in ({"severity": "block"}, {"files": ()}, {"paths": ("*test*", "*Test.java")}):
        assert lines(replace(lesson, **fields), "float(x)", path=path) == [1]


def found_in(lesson, some_changes):
    return [(each.path, each.line) for each in scan([lesson], some_changes).findings]


def test_generated_files_are_passed_over_unless_named(root):
    head = commit(
        root, {".gitattributes": "gen/** linguist-generated\nv.py linguist-vendored=true"}
    )
    write(root, dict.fromkeys(["a.py", "gen/b.py", "v.py"], "float(x)\n"))
    for paths, found in [((), "a.py"), (("*.py",), "a.py"), (("gen",), "gen/b.py")]:
        assert found_in(replace(FLOAT, paths=paths), changes.since(root, head)) == [(found, 1)]
    assert found_in(trigger(paths=["v*"]), changes.since(root, head)) == [("v.py", 1)]


def test_a_pattern_with_a_line_break_reads_across_lines_and_must_touch_the_change():
    lesson, old = trigger(r"except.*:\n\s*pass"), "try:\n  a\nexcept E:\n  log()\n  pass\n"
    bare = old.replace("  log()\n", "")
    assert lines(lesson, bare) == lines(lesson, bare, old) == [3]
    assert lines(lesson, bare + "b\n", bare) == []
    assert lines(trigger(r"a[^\n]*\sb"), "a\nb") == []


def test_lines_that_were_only_indented_are_not_new():
    old = "a = float(x)\nb = 1\n"
    assert lines(FLOAT, "if c:\n    a = float(x)\n    b = 1\n", old) == []
    assert lines(FLOAT, "if c:\n    a = float(x)\n    a = float(x)\n", old) == [3]


def test_other_line_ends_and_a_merge_bring_nothing_new(root):
    commit(root, {"a.py": "b = 1\na = float(x)\n"})
    git(root, "checkout", "-qb", "side")
    commit(root, {"b.py": "float(y)\n", "guarded/c": "1"})
    git(root, "checkout", "-q", "-")
    head = commit(root, {"d.py": ""})
    git(root, "merge", "--no-commit", "side")
    write(root, {"a.py": "b = 1\r\na = float(x)\r\n", "b.py": "float(y)\nfloat(z)\n"})
    git(root, "add", "-A")
    assert found_in(FLOAT, changes.staged(root)) == [("b.py", 2)]
    assert found_in(FLOAT, changes.since(root, head)) == [("b.py", 2)]
    assert found_in(trigger(paths=["guarded"]), changes.staged(root)) == []


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("a = float(\n    x\n)  # ldd: allow l_1\nfloat(y)\n", [4]),
        ("# ldd: allow l_1\na = f(\n    float(x))\nfloat(y)\n", [4]),
        ("a = 1  # ldd: allow l_1\nfloat(y)\n", [2]),
        ("if float(x):\n    float(y)  # ldd: allow l_1\n", [1]),
        ("if float(x):  # ldd: allow l_1\n    float(y)\n", [2]),
    ],
)
def test_an_allow_covers_its_statement_or_the_next(text, found):
    result = scan([FLOAT], [new_file("a.py", text)])
    assert [each.line for each in result.findings] == found
    assert len(result.waived) == text.count("float") - len(found)


def notebook(*source, indent=1):
    cells = [
        {"cell_type": "markdown", "source": ["No float(x) here"]},
        {"cell_type": "code", "outputs": [{"text": ["float(out)\n"]}], "source": source},
    ]
    return json.dumps({"cells": cells}, indent=indent)


@pytest.mark.parametrize("indent", [1, None])
def test_a_notebook_is_read_as_its_code(indent):
    old = notebook("%time\n", "b = float(old)", indent=indent)
    new = notebook("%time\n", "b = float(old)\n", "# float(c)\n", 'a = float("1")', indent=indent)
    for lesson in (FLOAT, trigger(r'^a = float\("')):
        (finding,) = fires(lesson, written("a.ipynb", new, old))
        assert finding.text == 'a = float("1")'
        assert "a = float" in new.split("\n")[finding.line - 1]
    assert len(fires(FLOAT, new_file("a.ipynb", old))) == 1
    assert len(fires(FLOAT, Change("a.ipynb", [(0, 'a = float("1")')], text=lambda: new))) == 1


def test_moves_and_deletions_in_guarded_places(root):
    files = {"a.py": "x = 1\nfloat(x)\n", "pay/b.py": "float(b)\n", "pay/c": "c", "pay/d": "d"}
    commit(root, files)
    for old, new in (("a.py", "pay/a.py"), ("pay/b.py", "pay/e.py"), ("pay/c", "c")):
        git(root, "mv", old, new)
    git(root, "rm", "-q", "pay/d")
    assert found_in(replace(FLOAT, paths=("pay/*",)), changes.staged(root)) == [("pay/a.py", 2)]
    assert found_in(FLOAT, changes.staged(root)) == []
    guarded = [path for path, _ in found_in(trigger(paths=["pay"]), changes.staged(root))]
    assert sorted(guarded) == ["c", "pay/a.py", "pay/d", "pay/e.py"]


def test_files_that_git_takes_for_binary_are_read_or_named(root):
    old, new = "float(a)\n", "float(a)\nfloat(b)\n"
    head = commit(root, {".gitattributes": "a.py -diff", "a.py": old, "b.py": old.encode("utf-16")})
    write(root, {"a.py": new, "b.py": new.encode("utf-16"), "c.png": b"\x89PNG\r\n\0\1"})
    write(root, {"d.py": b"float(x)\0\n"})
    git(root, "add", "-A")
    for some in (changes.since(root, head), changes.staged(root)):
        result = scan([FLOAT], some)
        assert [(each.path, each.line) for each in result.findings] == [("a.py", 2), ("b.py", 2)]
        assert [each.path for each in result.unchecked] == ["d.py"]
    saved = scan([FLOAT], parse_saved_diff(git(root, "diff", "--cached")))
    assert [each.path for each in saved.unchecked] == ["a.py", "b.py", "d.py"]


def test_a_breach_keeps_its_key_and_a_second_like_it_has_another():
    one, two = "float(x)\n", "import a\nif b:\n    float(x)\nfloat(x)\n"
    first, second, both = (
        {finding.key for finding in fires(FLOAT, written("a.py", new, old))}
        for old, new in (("", one), (one, two), ("", two))
    )
    assert len(first) == len(second) == 1
    assert first != second
    assert both == first | second


def test_any_edit_flags_exactly_the_new_calls_without_a_timeout():
    rng = random.Random(3)
    shapes = {
        "a{} = requests.get(u)": True,
        "b{} = requests.get(\n    u,\n    verify=True,\n)": True,
        "c{} = requests.get(\n    u, timeout=1\n)": False,
        "# {} requests.get(u)": False,
        "d{} = wait(timeout=2)": False,
    }
    for _ in range(60):
        parts = [(rng.choice(list(shapes)), n, rng.random() < 0.5) for n in range(8)]
        text, added, expected = [], [], []
        for shape, n, is_new in parts:
            its_lines = shape.format(n).split("\n")
            added += list(enumerate(its_lines, len(text) + 1)) * is_new
            expected += [len(text) + 1] * (is_new and shapes[shape])
            text += its_lines
        change = Change("a.py", added, text=lambda text=text: "\n".join(text))
        assert [finding.line for finding in fires(TIMEOUT, change)] == expected
