import pytest

from ldd_mcp.lessons.deliveries import transfer as deliveries
from ldd_mcp.runs import storage as run_storage
from ldd_mcp.runs.run import Run
from ldd_mcp.store.database import now
from tests.support.chains import card, finished, on_disk, open_chain, primers, step
from tests.support.client import cli, connect

THESIS = "The quokka importer trims whitespace"


async def test_a_false_memory_leaves_recall_statistics_and_the_disk(root, workspace):
    async with connect(workspace) as agent:
        false = await finished(
            agent, False, THESIS, lesson="The importer hates wombats.", failure_mode="numbat"
        )
        # Another chain was shown the lesson, and must not keep a copy.
        bystander = await open_chain(agent, "Any importer trims whitespace")
        again = await agent.call(
            "prime_antithesis", chain_id=bystander, thesis="The importer trims whitespace"
        )
        assert "wombats" in str(again)
        assert cli(root, "forget", false).exit_code == 0
        for word in (b"quokka", b"wombat", b"numbat"):
            assert word not in on_disk(root)
        assert await primers(agent, THESIS, "lesson") == []
        assert (await card(agent))["outcomes"] == 0
        assert (await step(agent, bystander))["predicted"] == 0.9


async def test_forgetting_a_lesson_names_the_chains_that_still_hold_it(root, workspace):
    async with connect(workspace) as agent:
        taught = [await finished(agent, False, THESIS, lesson="Tabs survive.") for _ in range(2)]
        other = await finished(agent, True)
        (primer,) = await primers(agent, THESIS, "lesson")
    with workspace.store.read() as db:
        assert primer["id"] in str(list(deliveries.dump(db)))
    assert ", ".join(taught) in cli(root, "show", primer["id"]).stdout
    said = cli(root, "forget", primer["id"]).stdout
    assert (", ".join(taught) in said, other in said) == (True, False)
    with workspace.store.read() as db:
        assert primer["id"] not in str(list(deliveries.dump(db)))


async def test_a_run_is_listed_shown_and_forgotten(root, workspace):
    async with connect(workspace) as agent:
        chain_id = await open_chain(agent)
    with workspace.store.write() as db:
        run_storage.add(db, Run("r_ab12", now(), ("pytest",), "key", 0, "quokka passed"))
        run_storage.cite(db, "r_ab12", chain_id)
    assert cli(root, "show").stdout.startswith("r_ab12")
    assert "quokka passed" in cli(root, "show", "r_ab12").stdout
    assert chain_id in cli(root, "forget", "r_ab12").stdout
    assert b"quokka" not in on_disk(root)


@pytest.mark.parametrize("kind", ["chain", "lesson"])
async def test_a_lesson_that_the_team_file_still_holds_is_named(root, workspace, kind):
    async with connect(workspace) as agent:
        chain_id = await finished(agent, False, THESIS, lesson="Wombats survive.")
        other = await finished(agent, True)
        (primer,) = await primers(agent, THESIS, "lesson")
    cli(root, "export", "--lessons")
    assert "team file" not in cli(root, "forget", other).stdout
    said = cli(root, "forget", chain_id if kind == "chain" else primer["id"]).stdout
    assert "The team file still holds the lesson" in said
    cli(root, "export", "--lessons")
    assert "Wombats" not in workspace.project.team_lessons_path.read_text()
