"""Recall by meaning reaches the team file's lessons, which have no stored vector."""

import json

from tests.lessons.matching.test_semantic import model  # noqa: F401
from tests.support.lessons import recalled


def test_a_model_follows_the_team_file_without_a_store(workspace, model):  # noqa: F811
    workspace.embedding_model = str(model)
    workspace.project.folder.mkdir(exist_ok=True)
    workspace.recaller.wait_for_model()
    for text, found, missed in [
        ("Ask the physician", "doctor", "automobile"),
        ("Park the vehicle", "automobile", "doctor"),
    ]:
        workspace.project.team_lessons_path.write_text(json.dumps({"lesson": text}))
        assert (recalled(workspace, found), recalled(workspace, missed)) == ([text], [])
    assert not workspace.store.exists()
