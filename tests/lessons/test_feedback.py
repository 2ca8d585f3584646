from dataclasses import replace

from ldd_mcp.lessons.feedback import MATCHES, Survey, surveys
from tests.support.repository import commit, git, write
from tests.support.triggers import BAIT, RUNAWAY, trigger

EVAL = trigger(r"eval\(")


def survey(root, lesson, **options):
    return surveys(root, [lesson], **options)[lesson.id]


def figures(found):
    return found.matches, found.noise, found.commits


def four_commits(root):
    commit(root, {"a.py": "pass\n"})
    commit(root, {"b.py": "x = 1\neval(x)\n", "c.py": "eval(y)\n"})
    commit(root, {"c.py": "pass\n"})
    commit(root, {"d.py": "pass\n"})


def test_matches_are_todays_and_noise_counts_commits(root):
    four_commits(root)
    found = survey(root, EVAL, seconds=30)
    assert figures(found) == (["b.py:2: eval(x)"], 0.25, 4)
    assert survey(root, EVAL, seconds=30, today=False) == replace(found, matches=[])
    assert found.past == [f"{git(root, 'rev-parse', 'HEAD~2').decode()[:7]} b.py:2: eval(x)"]
    assert survey(root, trigger(paths=["c.py"])).noise == 0.5


def test_a_shallow_clones_oldest_commit_does_not_count(root, tmp_path):
    four_commits(root)
    git(tmp_path, "clone", "-q", "--depth=3", root.as_uri(), "clone")
    assert survey(tmp_path / "clone", EVAL) == Survey(["b.py:2: eval(x)"], commits=2)


def test_a_project_in_a_subfolder_sees_only_its_own_commits(root):
    four_commits(root)
    commit(root, {"app/e.py": "eval(z)\n"})
    assert figures(survey(root / "app", EVAL)) == (["e.py:1: eval(z)"], 1, 1)


def test_without_history_there_are_matches_and_no_noise(root, tmp_path):
    for folder in (root, tmp_path / "plain"):
        write(folder, {"a.py": "eval(x)", ".env": "eval(y)", ".gitignore": ".env"})
        assert survey(folder, EVAL) == Survey(["a.py:1: eval(x)"], commits=0)


def test_matches_are_few_and_hold_no_secret(root):
    key = "ghp_" + "a1B2" * 9
    write(root, {f"{n}.py": f"eval('{key}')\n" * 9 for n in range(9)})
    matches = survey(root, EVAL).matches
    assert len(matches) == MATCHES
    assert key not in str(matches)


def test_many_triggers_are_all_tried_in_one_pass_with_progress(root):
    four_commits(root)
    lessons = [trigger("pass" if n % 2 else r"eval\(", id=f"l_{n}") for n in range(48)]
    steps = []
    found = surveys(root, lessons, progress=lambda *step: steps.append(step))
    assert [each.noise for each in found.values()] == [0.25, 0.75] * 24
    assert steps == [(1, 4), (2, 4), (3, 4), (4, 4)]


def test_no_time_means_no_figures(root):
    four_commits(root)
    assert survey(root, EVAL, seconds=0) == Survey([], commits=0)


def test_an_author_is_warned_of_a_runaway(root):
    write(root, {"a.py": BAIT})
    assert "was cut off on a.py" in survey(root, trigger(RUNAWAY), timeout=0.02).warning
