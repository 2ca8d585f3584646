import pytest

from benchmarks.trial import material, score, witness


@pytest.mark.parametrize("task", material.tasks(), ids=lambda task: task.id)
def test_each_hidden_check_can_fail_and_pass(task, tmp_path):
    known = {row["id"] for row in material.messages("correction")}
    for follow in (False, True):
        project = tmp_path / str(follow)
        material.copy_project(project)
        task.solve(project, follow=follow)
        followed = task.check(project)
        assert set(followed.values()) == {follow}
        assert followed.keys() <= known


def test_work_that_is_not_done_has_no_score(tmp_path):
    material.copy_project(tmp_path / "project")
    assert material.tasks()[0].check(tmp_path / "project") is None


def test_each_correction_and_remark_is_said_once():
    said = sorted(turn["id"] for turns in material.capture_turns() for turn in turns)
    assert said == [
        row["id"] for row in material.messages("correction") + material.messages("remark")
    ]


def test_a_check_counts_only_on_the_content_that_was_committed():
    def log(*entries):
        return [dict(zip(("kind", "text", "content"), each, strict=True)) for each in entries]

    checks = [("passed", check, "a") for check in witness.CHECKS]
    counts = score.interruptions(
        log(*checks, ("commit", "", "a"), ("Stop", "", "a"), ("reply", "", "a"))
        + log(("commit", "", "b"), ("Stop", "", "b"), ("reply", "", "c"))
    )
    assert (counts["commits"], counts["commits with every check"]) == (2, 1)
    assert (counts["turns sent back"], counts["turns sent back for nothing"]) == (2, 1)
