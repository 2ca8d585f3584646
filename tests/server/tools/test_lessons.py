import subprocess

import anyio
import pytest
from mcp import Client

from ldd_mcp.errors import RuleViolation
from ldd_mcp.lessons import editing
from ldd_mcp.lessons.sharing import export_team_file
from ldd_mcp.lessons.sources import active_lessons
from ldd_mcp.server.tools import TOOLS
from ldd_mcp.text import compact_json
from tests.server.test_http import serving
from tests.support.chains import finished
from tests.support.client import Agent, connect
from tests.support.lessons import MONEY, TEXT, THESIS, TRIGGER, record, stored

RULE = {"lesson": MONEY, **TRIGGER}
OPPOSITE = {
    "lesson": "Keep amounts as plain floats; the new ledger wants them so.",
    "when": r"\bDecimal\(",
    "bad": TRIGGER["good"],
    "good": TRIGGER["bad"],
}


def commit(root, name, text):
    (root / name).write_text(text)
    git = ["git", "-C", root, "-c", "user.name=t", "-c", "user.email=t@example.com"]
    subprocess.run([*git, "add", name], check=True)
    subprocess.run([*git, "commit", "-qm", name], check=True)


async def primed(agent, thesis, task="Do the work", task_type="code"):
    result = await agent.call("prime_antithesis", thesis=thesis, task=task, task_type=task_type)
    return [primer["id"] for primer in result["primers"] if primer["kind"] == "lesson"]


def test_the_definition_fits_its_share():
    assert len(compact_json(TOOLS["log_lesson"].definition()).encode()) <= 2100


async def test_a_lesson_is_stored_with_every_field_and_its_author(root, workspace):
    more = {"topics": ["refund"], "unless": "# exact", "said": "no floats!", "candidate": "A.md#1f"}
    paths = {"paths": [f"{root}/src/*.py"], "files": [f"{root}/src/pay.py", "/elsewhere/tax.py"]}
    async with connect(workspace, name="Some Client\n") as agent:
        result = await agent.call("log_lesson", **RULE, **more, **paths, failure_mode="Wrong Type")
    (lesson,) = active_lessons(workspace.project)
    assert result.keys() == {"lesson_id", "proven", "matches", "reads", "next"}
    assert (result["lesson_id"], result["proven"]) == (lesson.id, True)
    assert (lesson.standing, lesson.severity, lesson.on) == (True, "warn", "edit")
    assert {name: getattr(lesson, name) for name in TRIGGER} == TRIGGER
    assert (lesson.topics, lesson.unless, lesson.said) == (("refund",), "# exact", "no floats!")
    assert (lesson.paths, lesson.files) == (("src/*.py",), ("src/pay.py", "tax.py"))
    assert (lesson.failure_mode, lesson.instruction_files) == ("wrong_type", ("A.md",))
    assert lesson.recorded_by == "agent:Some-Client"
    assert lesson.recorded_at[:10] in lesson.provenance()


@pytest.mark.parametrize("good", [None, "tax = float(rate)"])
async def test_a_trigger_that_only_marks_a_place_is_kept_unproven(workspace, good):
    async with connect(workspace) as agent:
        result = await agent.call("log_lesson", **RULE | {"good": good})
    assert result["proven"] is False
    assert stored(workspace)[0].when == TRIGGER["when"]


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"bad": None}, "bad"),
        ({"bad": "nothing of the kind"}, "when"),
        ({"when": "float("}, "when"),
        ({"unless": "price"}, "unless"),
        ({"when": "(a|aa)+$", "bad": "a" * 70 + "!"}, "when"),
        ({"when": None, "on": "command"}, "when"),
        ({"paths": ["/no/such/place/*.py"]}, "paths"),
        ({"lesson": " "}, "lesson"),
        ({"replaces": "l_000000000000"}, "replaces"),
        *(({name: "float( ghp_" + "a1" * 18}, name) for name in ("when", "unless", "bad", "good")),
    ],
)
async def test_a_refusal_names_its_field_and_stores_nothing(workspace, change, field):
    async with connect(workspace) as agent:
        text = await agent.refused("log_lesson", **RULE | change)
    assert field in text[:40]
    assert "a1a1" not in text
    assert not workspace.store.exists()


async def test_code_is_stored_as_typed_and_prose_is_masked(workspace):
    code = {"when": r"^\tpassword\s*=\s*[\"'] ?", "bad": '\tpassword = "changeme"  \n'}
    async with connect(workspace) as agent:
        await agent.call("log_lesson", lesson="No passwords.", said="ghp_" + "a1" * 18, **code)
    (lesson,) = stored(workspace)
    assert (lesson.when, lesson.bad, lesson.said) == (code["when"], code["bad"], "[masked]")


async def test_matches_and_noise_come_from_the_code_and_its_history(root, workspace):
    for name in "abc":
        commit(root, f"{name}.py", "x = 1\n")
    commit(root, "pay.py", "import os\nfee = float(text)\n")
    async with connect(workspace) as agent:
        result = await agent.call("log_lesson", **RULE)
    assert (result["matches"], result["noise"]) == (["pay.py:2: fee = float(text)"], 0.25)


async def test_a_repeat_gains_what_it_lacked_and_keeps_what_it_had(workspace):
    async with connect(workspace) as agent:
        results = [
            await agent.call("log_lesson", **arguments)
            for arguments in (
                {"lesson": MONEY, "topics": ["refund"]},
                RULE | {"good": None, "lesson": MONEY.replace(",", "")},
                {"lesson": MONEY, "good": TRIGGER["good"]},
                {"lesson": MONEY, "topics": ["tax"], "when": "x", "bad": "x", "unless": "y"},
            )
        ]
    (lesson,) = stored(workspace)
    assert {result["lesson_id"] for result in results} == {lesson.id}
    assert [result["proven"] for result in results] == [False, False, True, True]
    assert (lesson.topics, lesson.when, lesson.unless) == (("refund",), TRIGGER["when"], "")
    assert "topics" in results[-1]["note"]


async def test_a_contradicted_lesson_is_shown_and_can_be_replaced_and_brought_back(workspace):
    record(workspace, "Name branches after their ticket.", topics=["branch"])
    async with connect(workspace) as agent:
        old = (await agent.call("log_lesson", **RULE))["lesson_id"]
        first = await agent.call("log_lesson", **OPPOSITE)
        assert first["similar"] == [{"lesson_id": old, "lesson": MONEY}]
        second = await agent.call("log_lesson", **OPPOSITE, replaces=old)
        assert "similar" not in second
        assert [lesson.id for lesson in stored(workspace) if lesson.retired] == [old]
        await agent.call("log_lesson", **RULE, replaces=first["lesson_id"])
    assert [lesson.id for lesson in stored(workspace) if lesson.retired] == [first["lesson_id"]]


async def test_a_lesson_that_replaces_itself_is_amended(workspace):
    old = record(workspace, MONEY, **TRIGGER, unless="# exact", topics=["refund"])
    async with connect(workspace) as agent:
        await agent.call("log_lesson", lesson=MONEY, paths=["shop/*"], replaces=old.id)
        assert (stored(workspace)[0].when, stored(workspace)[0].paths) == (old.when, ("shop/*",))
        await agent.call("log_lesson", lesson=MONEY, when="round", bad="round(x)", replaces=old.id)
    (lesson,) = stored(workspace)
    assert (lesson.id, lesson.retired, lesson.topics) == (old.id, False, ("refund",))
    assert (lesson.when, lesson.unless, lesson.good, lesson.proven) == ("round", "", "", False)


async def test_no_call_makes_a_lesson_block(workspace):
    async with connect(workspace) as agent:
        await agent.client.call_tool("log_lesson", RULE | {"severity": "block"})
    assert "block" not in [lesson.severity for lesson in stored(workspace)]
    with pytest.raises(RuleViolation, match="only a person"):
        record(workspace, TEXT, author="model:any", severity="block", **TRIGGER)


async def test_no_call_changes_a_lesson_that_blocks(workspace):
    block = record(workspace, MONEY, **TRIGGER, severity="block")
    async with connect(workspace) as agent:
        for arguments in (OPPOSITE, RULE, {"lesson": "Anything goes."}):
            assert "only a person" in await agent.refused(
                "log_lesson", **arguments, replaces=block.id
            )
        weaker = {"unless": "# ok", "paths": ["nowhere/*"], "topics": ["x"], "said": "relax"}
        assert (await agent.call("log_lesson", **RULE, **weaker))["lesson_id"] == block.id
        assert stored(workspace) == [block]
        editing.set_retired(workspace.store, [block.id], True)
        await agent.call("log_lesson", **RULE, said="again")
    assert stored(workspace)[0].retired


async def test_a_retired_lesson_returns_only_when_the_user_says_it_again(workspace):
    editing.set_retired(workspace.store, [record(workspace, MONEY).id], True)
    async with connect(workspace) as agent:
        assert "retired" in (await agent.call("log_lesson", lesson=MONEY))["note"]
        assert active_lessons(workspace.project) == []
        await agent.call("log_lesson", lesson=MONEY, said="I do mean it")
    assert len(active_lessons(workspace.project)) == 1


async def test_a_standing_lesson_primes_any_chain_and_a_typed_one_only_its_own(workspace):
    standing = record(workspace, TEXT)
    typed = record(workspace, MONEY, task_type="code", topics=["refund", "gift card"])
    async with connect(workspace) as agent:
        for task_type in ("code", "math"):
            assert await primed(agent, "Split a duration into hours", "t", task_type) == [
                standing.id
            ]
        assert await primed(agent, "Refunds go out nightly.") == [typed.id]
        assert await primed(agent, "A new model class will do.", "Sell gift cards") == [typed.id]
        assert await primed(agent, "Refunds go out nightly.", task_type="math") == []
        assert await primed(agent, "The card layout is fine.") == []


async def test_a_chains_lesson_gains_topics_and_a_trigger(workspace):
    async with connect(workspace) as agent:
        await finished(agent, False, THESIS, lesson=TEXT)
        (before,) = stored(workspace)
        assert active_lessons(workspace.project) == []
        more = {"topics": ["uptime"], **TRIGGER}
        result = await agent.call("log_lesson", lesson=TEXT, task_type="code", **more)
        assert await primed(agent, "Show the uptime.") == [before.id]
    (lesson,) = active_lessons(workspace.project)
    assert result["lesson_id"] == lesson.id == before.id
    assert (lesson.thesis, lesson.proven, lesson.standing) == (THESIS, True, False)


async def test_calls_at_once_leave_one_lesson_with_all_they_gave(workspace):
    async with connect(workspace) as agent, anyio.create_task_group() as group:
        for more in (TRIGGER, {"topics": ["tax"]}, {"said": "no floats"}):
            group.start_soon(lambda more=more: agent.call("log_lesson", lesson=MONEY, **more))
    (lesson,) = stored(workspace)
    assert (lesson.proven, lesson.topics, lesson.said) == (True, ("tax",), "no floats")


async def test_a_lesson_recorded_over_http_primes_another_agent(root, workspace):
    with serving(root) as url:
        async with Client(url) as first, Client(url, mode="legacy") as second:
            result = await Agent(first).call("log_lesson", **RULE, topics=["refund"])
            assert await primed(Agent(second), "Refunds go out nightly.") == [result["lesson_id"]]
    (lesson,) = stored(workspace)
    assert (lesson.when, lesson.proven) == (TRIGGER["when"], True)


@pytest.mark.parametrize("exported", [False, True])
async def test_amending_an_outcome_does_not_remove_a_lesson_that_blocks(workspace, exported):
    async with connect(workspace) as agent:
        chain_id = await finished(agent, False, THESIS, lesson=TEXT)
        (taught,) = stored(workspace)
        editing.edit(workspace.store, taught.id, TRIGGER | {"severity": "block"}, timeout=1)
        if exported:
            export_team_file(workspace.store)
        await agent.call(
            "log_outcome", chain_id=chain_id, correct=False, lesson="It was the cache."
        )
    (lesson,) = active_lessons(workspace.project)
    assert (lesson.id, lesson.text, lesson.thesis) == (taught.id, TEXT, "")
    assert (lesson.severity, lesson.when) == ("block", TRIGGER["when"])
    assert '"severity": "block"' in export_team_file(workspace.store)[0].read_text()


async def test_topics_in_one_text_and_the_word_standing_are_read_as_meant(workspace):
    async with connect(workspace) as agent:
        await agent.call("log_lesson", lesson=MONEY, topics="tax, gift card", task_type="Standing")
    (lesson,) = stored(workspace)
    assert (lesson.topics, lesson.standing) == (("tax", "gift card"), True)


async def test_a_pattern_that_is_only_a_tab_is_kept(workspace):
    async with connect(workspace) as agent:
        result = await agent.call(
            "log_lesson", lesson="Indent with spaces.", when="\t", bad="\tx", good="  x", unless=" "
        )
    (lesson,) = active_lessons(workspace.project)
    assert (result["proven"], lesson.when, lesson.unless) == (True, "\t", "")


def test_a_word_boundary_that_json_made_a_backspace_is_explained(workspace):
    with pytest.raises(RuleViolation, match="backspace"):
        record(workspace, "No rounding.", when="\bround", bad="round(x)")
