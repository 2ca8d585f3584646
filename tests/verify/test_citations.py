import os
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ldd_mcp.verify.citations import check_citation
from ldd_mcp.verify.cited_files import MAX_HITS, READ_LINES, Sources, Unreadable

CODE = "def wait():\n    timeout = 30  # café\n    return timeout\n"
PRIVATE = "the launch is on Tuesday"


def write(root, name, text=PRIVATE):
    path = root / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def git(root, *words):
    subprocess.run(["git", "-C", root, *words], check=True, capture_output=True)


def check(root, source, quote=PRIVATE):
    return check_citation(Sources(root), source, quote)


@pytest.mark.parametrize(
    "source",
    ["src/a.py", "./src/a.py:2", "src/a.py:2-3", "src/a.py#L2", "`src/a.py:2:5`", "src\\a.py:99"],
)
def test_a_source_may_be_spelled_in_the_usual_ways(root, source):
    write(root, "src/a.py", CODE)
    finding = check(root, source, "timeout = 30")
    assert (finding.status, finding.line) == ("verified", 2)


def test_an_absolute_path_and_an_odd_name_are_read(root):
    assert check(root, str(write(root, "a.md"))).status == "verified"
    for name in (":(top)[x] *.md:1", "--all", "日本 語.md"):
        write(root, name)
        assert check(root, name).status == "verified"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "latin-1"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_quotes_tolerate_encodings_line_ends_and_spacing(root, encoding, ending):
    write(root, "a.py", CODE.replace("\n", ending).encode(encoding))
    assert check(root, "a.py", "def wait():\r\n\ttimeout=30 # café return").status == "verified"


@pytest.mark.parametrize("quote", ["timeout = 31", "Timeout = 30", "returntimeout", "def … 30"])
def test_a_quote_that_differs_in_more_than_spacing_is_not_found(root, quote):
    write(root, "a.py", CODE)
    assert check(root, "a.py", quote).status == "not_found"


def test_the_line_picks_among_several_matches(root):
    write(root, "a.py", CODE)
    assert [check(root, f"a.py:{n}", "timeout").line for n in (1, 3, 50)] == [2, 3, 3]


@given(st.lists(st.text("ab=(é語", min_size=1, max_size=4), min_size=1, max_size=9), st.data())
def test_any_run_of_a_files_words_is_verified_at_its_line(root, words, data):
    write(root, "a.txt", "\r\n \n".join(words))
    start = data.draw(st.integers(0, len(words) - 1))
    finding = check(root, f"a.txt:{2 * start + 1}", " \t".join(words[start : start + 3]))
    assert (finding.status, finding.line) == ("verified", 2 * start + 1)


@pytest.mark.parametrize(
    ("source", "quote"),
    [(None, "x"), ("https://example.invalid/a.md", "x"), ("file:///a.md", "x"), ("a.md", " \n")],
)
def test_what_cannot_be_checked_is_unchecked(root, source, quote):
    write(root, "a.md")
    assert check(root, source, quote).status == "unchecked"


@pytest.fixture
def guarded(root):
    """A project that holds or leads to private files in every way, and one open file."""
    write(root, ".gitignore", "*.env\nbuild/\nvendor/\n")
    write(root, ".git/info/exclude", "local.txt\n")
    write(root, "open.md", "Nothing to hide.")
    for inner in ("vendor/lib", "nested"):
        git(root, "init", "-q", inner)
    write(root, "nested/.gitignore", "own.txt\n")
    for name in ("a.env", "build/out.txt", "local.txt", ".git/note", ".ldd/memory.db", "../out.md"):
        write(root, name)
    for name in ("vendor/lib/a.txt", "nested/own.txt", "nested/.git/note", "../project2/a.md"):
        write(root, name)
    for link, target in {
        "to_env": "a.env",
        "to_out": "../out.md",
        "up": "..",
        "b": "build",
    }.items():
        (root / link).symlink_to(target)
    (root / "loop").symlink_to("loop")
    os.mkfifo(root / "pipe")
    return root


def test_a_forbidden_file_looks_like_a_missing_one_whatever_the_quote(guarded):
    missing = check(guarded, "missing.md")
    assert missing.status == "not_found"
    sources = """a.env build/out.txt local.txt .git/note .ldd/memory.db ../out.md ../project2/a.md
        to_env to_out up/out.md b/out.txt loop pipe build . * *.env vendor/lib/a.txt
        nested/own.txt nested/.git/note build/../a.env:1"""
    for source in [*sources.split(), str(guarded.parent / "out.md"), "x" * 5000]:
        assert check(guarded, source) == missing == check(guarded, source, "other words"), source
        with pytest.raises(Unreadable):
            Sources(guarded).read(source)


def test_search_sees_no_forbidden_file(guarded):
    sources = Sources(guarded)
    assert sources.names == [".gitignore", "open.md", "nested/.gitignore"]
    assert sources.search("launch Tuesday") == []
    assert sources.search("HIDE") == ["open.md:1| Nothing to hide."]


def test_tracked_files_inner_repositories_and_inner_links_are_open(guarded):
    git(guarded, "add", "-f", "a.env")
    write(guarded, "nested/shared.txt")
    for source in ("a.env", "to_env", "nested/shared.txt"):
        assert check(guarded, source).status == "verified"


def test_a_tracked_folder_that_became_a_link_is_not_followed(root):
    write(root, "docs/a.md", "old")
    git(root, "add", ".")
    shutil.rmtree(root / "docs")
    (root / "docs").symlink_to(write(root, "../elsewhere/a.md").parent)
    assert Sources(root).search("launch") == []
    assert check(root, "docs/a.md").status == "not_found"


def test_a_plain_folder_keeps_its_ignore_file_and_its_dotfiles(tmp_path):
    write(tmp_path, ".gitignore", "*.log\n")
    for name in ("a.md", "a.log", ".ssh/config"):
        write(tmp_path, name)
    assert Sources(tmp_path).names == ["a.md"]
    statuses = [check(tmp_path, name).status for name in ("a.md", "a.log", ".ssh/config")]
    assert statuses == ["verified", "not_found", "not_found"]


def test_where_git_cannot_say_what_is_ignored_nothing_is_open(root, tmp_path, monkeypatch):
    write(root, "a.md")
    (root / ".git/HEAD").unlink()
    assert "not a git repository" in check(root, "a.md").reason
    monkeypatch.setenv("PATH", str(tmp_path / "nothing"))
    assert "git is not installed" in check(root, "a.md").reason
    assert Sources(root).names == []


def test_a_repositorys_settings_run_no_command(root):
    write(root, "a.md")
    git(root, "add", ".")
    git(root, "config", "core.fsmonitor", "touch ran #")
    assert check(root, "a.md").status == "verified"
    assert not (root / "ran").exists()


def test_reads_and_searches_are_bounded_and_masked(root):
    key = "ghp_" + "a1" * 18
    for number in range(8):
        write(root, f"{number}.txt", f"use {key}\n" + ("needle " * 200 + "\n") * 300)
    write(root, "image.png", b"\x89PNG\r\n\x1a\n\0\0needle")
    sources = Sources(root)
    hits, page = sources.search("needle (["), sources.read("0.txt:100")
    assert len(hits) == MAX_HITS
    assert max(map(len, hits)) < 300
    assert page.startswith("91| ")
    assert page.count("\n") == READ_LINES
    assert sources.read("0.txt").startswith("1| use [masked]")
    assert check(root, "0.txt", "use [masked]").status == "verified"
    assert check(root, "image.png", "needle").reason == "the file is not text"


def test_a_pile_of_combining_marks_neither_hangs_the_check_nor_loosens_it(root):
    rule = "\u2500" * 70
    write(root, "a.md", "a" + "\u0323\u0301" * 400_000 + f"\nfrom {rule} to\n")
    assert check(root, "a.md", f"from {rule} to").line == 2
    assert check(root, "a.md", f"from {rule[1:]} to").status == "not_found"


@pytest.mark.parametrize(
    ("hint", "line"), [(793, 792), (791, 792), (193, 192), (1, 192), (500, 792), (9000, 900)]
)
def test_the_occurrence_nearest_to_the_given_line_is_reported(root, hint, line):
    lines = ["x = f(1)" if n in (192, 792, 900) else "pass" for n in range(1, 1001)]
    (root / "a.py").write_text("\n".join(lines))
    assert check(root, f"a.py:{hint}", "x = f(1)").line == line


def test_a_line_inside_a_long_quote_picks_that_occurrence(root):
    (root / "a.py").write_text("a\nb\nc\nd\n" * 2)
    assert [check(root, f"a.py:{n}", "a b c d").line for n in (4, 5)] == [1, 5]
