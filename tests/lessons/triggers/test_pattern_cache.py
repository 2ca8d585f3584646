import pytest

from ldd_mcp.lessons.triggers import patterns


@pytest.fixture
def doubling(tmp_path, monkeypatch):
    """A kept function that is called as a new process would call it, and its real calls."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    calls = []

    @patterns.kept
    def work(text):
        calls.append(text)
        return text * 2

    def in_a_new_hook(text):
        work.cache_clear()
        with patterns.kept_on_disk(tmp_path):
            return work(text)

    return in_a_new_hook, calls


def test_work_is_done_once_across_hooks(doubling):
    ask, calls = doubling
    assert [ask("a"), ask("b"), ask("a")] == ["aa", "bb", "aa"]
    assert calls == ["a", "b"]


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-3], lambda data: data.replace(b"aa", b"zz")]
)
def test_a_damaged_cache_is_made_again(doubling, tmp_path, damage):
    ask, calls = doubling
    ask("a")
    path = patterns.cache_file(tmp_path)
    path.write_bytes(damage(path.read_bytes()))
    assert [ask("a"), ask("a")] == ["aa", "aa"]
    assert calls == ["a", "a"]


def test_a_cache_that_cannot_be_written_costs_only_time(doubling, tmp_path):
    (tmp_path / "cache").write_text("")
    assert doubling[0]("a") == "aa"
