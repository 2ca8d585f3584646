import json
import re
import shutil
from unicodedata import normalize

import anyio
import pytest

from ldd_mcp import guides
from ldd_mcp.learn.service import count_candidates
from ldd_mcp.project import find_project
from tests.learn.helpers import add, offered, page, texts
from tests.support import debate, lessons
from tests.support.client import cli, connect
from tests.support.hooks import git
from tests.support.project_files import tree, write

RULES = [f"Keep table {n} free of nulls." for n in range(5)]
TOPICS = {"topics": ["ledger"]}


@pytest.fixture
def ids(root):
    write(root / "CLAUDE.md", "".join(f"- {rule}\n" for rule in RULES))
    return [each["id"] for each in offered(root)]


def log_lesson(workspace, **arguments):
    async def call():
        async with connect(workspace) as agent:
            return await agent.call("log_lesson", **arguments)

    return anyio.run(call)


def test_listing_and_counting_write_nothing(root, ids):
    assert count_candidates(find_project(root)) == 5
    shown = cli(root, "learn", "--conversations").stdout
    assert all(each in shown for each in [*ids, *RULES])
    assert list(tree(root)) == ["CLAUDE.md"]


def test_an_empty_project_has_no_candidates(root):
    assert page(root) == {"candidates": [], "total": 0, "page": 1, "pages": 0, "next_page": None}


def test_pages_cover_every_candidate_once(root, ids):
    pages = [page(root, "--limit", 2, "--page", number) for number in (1, 2, 3, 4)]
    assert [x["id"] for each in pages for x in each["candidates"]] == ids
    assert [each["next_page"] for each in pages] == [2, 3, None, None]
    assert {(each["total"], each["pages"]) for each in pages} == {(5, 3)}
    assert "--page 2" in cli(root, "learn", "--limit", 2).stdout
    assert offered(root, "--page", 10**9, "--limit", 10**9) == []


def test_a_dismissal_lasts_when_its_rule_moves(root, ids):
    assert page(root, "--dismiss", ids[0], ids[3]) == {"dismissed": [ids[0], ids[3]]}
    (root / "CLAUDE.md").rename(root / "AGENTS.md")
    assert cli(root, "learn", "--dismiss", ids[0], f"[{ids[1]}]").exit_code == 0
    assert texts(root) == [RULES[2], RULES[4]]
    assert git(root, "status", "--short") == "?? AGENTS.md"


def test_a_dismissal_is_listed_and_can_be_undone(root, ids):
    cli(root, "learn", "--dismiss", *ids[:2])
    assert texts(root, "--dismissed") == RULES[:2]
    refused = cli(root, "learn", "--undo", ids[0], ids[2])
    assert (refused.exit_code, ids[2] in refused.stderr) == (1, True)
    assert page(root, "--undo", ids[1]) == {"restored": [ids[1]]}
    assert texts(root) == RULES[1:]


def test_an_unknown_id_dismisses_nothing(root, ids):
    result = cli(root, "learn", "--dismiss", ids[0], "CLAUDE.md#typo")
    assert result.exit_code == 1
    assert "CLAUDE.md#typo" in result.stderr
    assert cli(root, "learn", ids[0]).exit_code == cli(root, "learn", "--dismiss").exit_code == 2
    assert texts(root) == RULES


def test_a_recorded_candidate_is_offered_neither_again_nor_to_a_teammate(
    root, workspace, ids, tmp_path
):
    [retired] = add(root, {"candidate": ids[0], "lesson": "No nulls in the first.", **TOPICS})
    cli(root, "lessons", "retire", retired["id"])
    log_lesson(workspace, candidate=ids[1], lesson="No nulls in the second.")
    log_lesson(workspace, lesson=RULES[2].lower().rstrip("."), **TOPICS)
    log_lesson(workspace, lesson="No nulls in the fourth.", said=RULES[3], **TOPICS)
    assert texts(root) == RULES[4:]
    assert cli(root, "export", "--lessons").exit_code == 0
    clone = tmp_path / "clone"
    (clone / ".ldd").mkdir(parents=True)
    for name in ("CLAUDE.md", ".ldd/lessons.jsonl"):
        shutil.copy(root / name, clone / name)
    before = tree(clone)
    assert texts(clone) == RULES[4:]
    assert tree(clone) == before


@pytest.mark.parametrize("taught_by_a_chain", [False, True])
def test_a_lesson_with_no_way_to_be_told_gains_one_and_no_twin(root, workspace, taught_by_a_chain):
    add(root, {"lesson": "Tag each release.", **TOPICS})
    if taught_by_a_chain:
        lessons.teach(workspace, text=lessons.MONEY)
    else:
        lessons.record(workspace, lessons.MONEY)
    [candidate] = offered(root)
    assert (candidate["kind"], candidate["text"]) == ("lesson", lessons.MONEY)
    fields = {"candidate": candidate["id"], "lesson": "Reworded.", **TOPICS, **lessons.TRIGGER}
    assert log_lesson(workspace, **fields)["lesson_id"] == candidate["id"]
    stored = {each.id: each for each in lessons.stored(workspace)}
    assert len(stored) == 2
    assert (stored[candidate["id"]].topics, stored[candidate["id"]].proven) == (("ledger",), True)
    assert offered(root) == []


@pytest.mark.parametrize("requirement", [{"must_pass": "make test"}, {"also_change": "NEWS.md"}])
def test_a_requirement_needs_no_topics_to_be_told(root, requirement):
    add(root, {"lesson": "Do this before each commit.", **requirement})
    assert offered(root) == []


def test_a_rule_has_one_id_however_its_accents_are_saved(root):
    def id_in(form):
        write(root / "AGENTS.md", normalize(form, "- Café prices must always use `Decimal`.\n"))
        return offered(root)[0]["id"]

    assert id_in("NFD") == id_in("NFC")


def test_a_closed_debates_ruling_is_a_candidate_until_it_is_recorded(root, workspace):
    async def hold_debates():
        async with connect(workspace) as agent:
            await debate.argue(agent, debate.TURNS[:1])
            debate_id = (await debate.argue(agent, debate.TURNS))["debate_id"]
            await agent.call("run_dialectic", debate_id=debate_id, ruling=debate.RULING)
            return debate_id

    debate.furnish(root)
    debate_id = anyio.run(hold_debates)
    [ruling] = offered(root)
    assert debate_id in ruling["source"]
    assert "Move it to Redis" in ruling["text"]
    add(root, {"candidate": ruling["id"], "lesson": "The queue lives in Redis.", **TOPICS})
    assert offered(root) == []


def test_the_skills_example_records_a_proven_lesson(root):
    example = re.search(r'\{"candidate".*', guides.read("learning-lessons/SKILL.md"))[0]
    assert [each["proven"] for each in add(root, json.loads(example))] == [True]


def test_an_id_names_the_file_that_holds_the_rule(root):
    write(root / "CLAUDE.md", "@AGENTS.md\n")
    write(root / "AGENTS.md", RULES[0])
    assert offered(root)[0]["id"].startswith("AGENTS.md#")


def test_a_restated_rule_waits_behind_the_others(root):
    write(root / "CLAUDE.md", f"- Always use `uv` instead of `pip`.\n- {RULES[0]}\n- {RULES[1]}\n")
    write(root / "AGENTS.md", "- Always use `uv` instead of `pip` for dependencies.\n")
    assert ["uv" in text for text in texts(root)] == [True, False, False, True]


def test_the_opening_of_a_list_goes_with_its_items(root):
    rule = "Always gather " + "more and " * 20 + "more context."
    write(root / "AGENTS.md", f"{rule} At minimum, this means:\n\n- reading the issue in full\n")
    lead, item = offered(root)
    assert lead["text"] == rule
    assert item["context"].endswith("At minimum, this means:")


def test_a_personal_lesson_is_offered_as_personal(root):
    cli(root, "lessons", "add", "--user", "Answer in British English.")
    assert offered(root)[0]["scope"] == "user"


def test_a_secret_is_masked_though_it_falls_across_two_candidates(root):
    body = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7aB3dE5fG7hI9"
    key = ["-----BEGIN PRIVATE KEY-----", *[body] * 25, "-----END PRIVATE KEY-----"]
    write(root / "AGENTS.md", "\n".join([RULES[0], "", *key]))
    assert RULES[0] in texts(root)
    assert body not in "".join(texts(root))
