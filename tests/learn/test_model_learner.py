import json

import pytest

from tests.learn.helpers import converse, offered, texts
from tests.support import endpoint, lessons
from tests.support.client import cli
from tests.support.project_files import write

RULES = ["Keep money out of floats.", "Tag each release.", "This is a small shop."]
TAGS = {"lesson": "Tag each release, so it can be rolled back.", "topics": ["release"]}


@pytest.fixture
def ids(root):
    write(root / "api/CLAUDE.md", "".join(f"- {rule}\n" for rule in RULES))
    return [each["id"] for each in offered(root)]


def auto(root, script, *words):
    with endpoint.serve(script) as server:
        return cli(root, "learn", "--auto", *words, env=server.env), server.requests


def dismiss_all(request):
    lines = request["messages"][1]["content"].splitlines()[1:]
    return {"dismiss": [json.loads(line)["id"] for line in lines]}


def test_a_refused_trigger_is_sent_back_and_the_rest_is_kept(root, workspace, ids):
    money = {"candidate": ids[0], "lesson": lessons.MONEY, **lessons.TRIGGER}
    tags = {"candidate": ids[1], **TAGS}
    script = [
        {"lessons": [money | {"when": "double"}, tags], "dismiss": [ids[2], "made-up"]},
        {"lessons": [money, tags | {"lesson": "The same, in other words."}]},
    ]
    result, requests = auto(root, script, "--json")
    assert result.exit_code == 0, result.output
    refusal = requests[1]["messages"][-1]["content"]
    assert [each in refusal for each in (ids[0], "double", ids[1])] == [True, True, False]
    stored = {each.text: each for each in lessons.stored(workspace)}
    assert stored.keys() == {lessons.MONEY, TAGS["lesson"]}
    learned = stored[lessons.MONEY]
    assert (learned.proven, learned.paths) == (True, ("api/*",))
    assert learned.recorded_by == "model:scripted"
    outcome = json.loads(result.stdout)
    assert (len(outcome["lessons"]), outcome["dismissed"], outcome["left"]) == (2, [ids[2]], [])
    assert texts(root) == []


def test_a_requirement_holds_where_its_file_does(root, workspace, ids):
    lint = {
        "candidate": ids[0],
        "lesson": "Lint first.",
        "must_pass": "make lint",
        "before": "push",
    }
    result, requests = auto(root, [{"lessons": [lint], "dismiss": ids[1:]}])
    assert result.exit_code == 0, result.output
    assert "must_pass" in requests[0]["messages"][0]["content"]
    [lesson] = lessons.stored(workspace)
    assert (lesson.must_pass, lesson.before, lesson.paths) == ("make lint", "push", ("api/*",))


def test_what_the_model_never_settles_is_offered_again(root, ids):
    reply = {"lessons": [{"candidate": ids[0], "lesson": "No topics."}], "dismiss": [ids[2]]}
    result, _ = auto(root, [reply, "not JSON", reply])
    assert result.exit_code == 1
    assert texts(root) == RULES[:2]


def test_a_failing_endpoint_loses_no_earlier_batch(root):
    write(root / "CLAUDE.md", "".join(f"- Keep table {n} small.\n" for n in range(10)))
    result, _ = auto(root, lambda x: endpoint.NO_QUOTA if "table 9" in x.text else dismiss_all(x))
    assert result.exit_code == 1
    assert texts(root) == ["Keep table 8 small.", "Keep table 9 small."]


def test_a_batch_that_is_too_long_is_sent_one_by_one(root, ids):
    def script(request):
        reply = dismiss_all(request)
        return reply if len(reply["dismiss"]) == 1 else endpoint.OVERFLOW

    assert auto(root, script, "--limit", 2)[0].exit_code == 0
    assert texts(root) == RULES[2:]


def test_conversations_reach_the_model_only_when_asked_for(root, workspace):
    converse("claude", root, "Always tag a release.")
    assert auto(root, [])[1] == []
    [candidate] = offered(root, "--conversations")
    auto(root, [{"lessons": [{"candidate": candidate["id"], **TAGS}]}], "--conversations")
    assert [each.said for each in lessons.stored(workspace)] == ["Always tag a release."]


def test_a_model_is_used_only_with_the_flag_and_the_flag_needs_one(root, ids):
    with endpoint.serve([]) as server:
        assert cli(root, "learn", env=server.env).exit_code == 0
    assert server.requests == []
    result = cli(root, "learn", "--auto")
    assert result.exit_code == 1
    assert "learning-lessons" in result.stderr
