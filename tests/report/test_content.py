"""What the page says, read from its HTML without a browser."""

import html
import re
import shlex

import pytest

from ldd_mcp.report import page
from tests.report.example import commit_with_checks, fix_by_runs, teach_and_catch
from tests.report.test_page import report
from tests.support import debate
from tests.support.chains import finished, open_chain, settled, step
from tests.support.client import cli, connect
from tests.support.hooks import ROUND, returns, share
from tests.support.lessons import record
from tests.support.runs import commit, git, run


def words(markup):
    markup = re.sub(r"<(style|script)\b.*?</\1>", "", markup, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split())


def section(root, name):
    return re.search(f'<section id="{name}".*?</section>', report(root), re.DOTALL)[0]


def commands(markup):
    found = re.findall('<code class="command">ldd-mcp (.*?)</code>', markup)
    return [shlex.split(html.unescape(each)) for each in found]


def test_the_page_opens_with_what_the_hooks_did(workspace, root):
    teach_and_catch(workspace, 4)
    opening = words(section(root, "overview"))
    # Four briefs of four lessons, and four edits.
    assert opening.startswith("Commits refused 0")
    assert "Told 20 times" in opening
    assert "Heeded 3 of 4 breaches; 1 not heeded" in opening
    assert f"{returns(root).characters:,} in all" in opening
    assert "no proof that the lesson was the cause" in opening
    assert re.search(
        r"Latest catches shop/checkout.py:19 · after an edit · \S+ not heeded "
        r"total = round\(net \* \(1 \+ rate\), 2\) Prices round half up",
        opening,
    )
    lessons = words(section(root, "lessons"))
    assert "Told 6 times: 4 in the brief, 2 after an edit" in lessons
    assert "Heeded 1 of 2 flagged" in lessons
    assert "proven trigger blocks" in lessons


def test_the_command_beside_a_lesson_mends_it(workspace, root):
    commit(root, {"new place/mail.py": ""})
    record(workspace, "Send mail from the queue.", files=["mail.py"])
    opening = section(root, "overview")
    assert "need a person 1 Send mail from the queue. No file matches mail.py" in words(opening)
    assert cli(root, *commands(opening)[-1]).exit_code == 0
    assert "need a person" not in words(report(root))


def test_a_lesson_shows_its_fields_and_how_to_retire_it(root):
    more = {"said": "Never round a price!", "recorded_at": "2026-01-31T10:00:00Z"}
    share(root, ROUND | more, {"lesson": "Flush first."})
    text = words(lessons := section(root, "lessons"))
    assert not (root / ".ldd" / "memory.db").exists()
    for part in (
        "proven trigger warns",
        "The user said Never round a price!",
        "Topics sales tax, discount",
        r"An added line that matches \bround\(",
        "recorded by agent codex from the user's words, 2026-01-31",
        "From the team file, undated",
    ):
        assert part in text
    assert "Lessons in use 2 1 with a trigger" in words(report(root))
    assert cli(root, *commands(lessons)[0]).exit_code == 0
    assert "Lessons in use 1 0 with a trigger; 1 more retired" in words(report(root))
    assert commands(section(root, "lessons"))[-1] == ["lessons", "restore", ROUND["id"]]


def test_a_project_with_only_lessons_has_no_empty_section(workspace, root):
    record(workspace, "Use to_cents().", when="round", bad="round(x)")
    text = report(root)
    assert re.findall('<section id="(.*?)"', text) == ["overview", "lessons"]
    assert re.findall('href="#([a-z]+)"', text) == ["overview", "lessons", "top"]
    assert 'class="empty"' not in text
    assert "unproven trigger" in text


async def test_a_lesson_from_a_chain_has_that_chains_date(workspace, root, monkeypatch):
    monkeypatch.setattr("ldd_mcp.store.database.now", lambda: "2026-02-03T10:00:00.000000Z")
    async with connect(workspace) as agent:
        await finished(agent, False, lesson="Count the fences.")
    monkeypatch.undo()
    assert "From a failed chain, 2026-02-03" in words(section(root, "lessons"))


async def test_each_chain_says_what_was_shown(workspace, root):
    fix_by_runs(root)
    run(root, ["echo", "`<b>`"], "--claim", "It prints.", "--prior", "0.9", "--against", "Mute?")
    async with connect(workspace) as agent:
        await step(agent, chain_id := await open_chain(agent))
        await agent.call("log_outcome", chain_id=chain_id, correct=True, evidence="I looked.")
    head = git(root, "rev-parse", "HEAD")[:8]
    chains = section(root, "chains")
    assert re.findall('data-proof="(.*?)"', chains) == [
        *("reported", "passes", "fixed", "fails", "fails")
    ]
    trusted, passing, fixed, *_ = map(words, re.findall("<summary>.*?</summary>", chains, re.S))
    assert f"the agent's word that it is right on top of {head}" in trusted
    assert "complete, self-reported" in trusted
    assert f"passes: echo '`<b>`' on top of {head}" in passing
    assert f"fixed (failed, then passed): sh check_totals.sh on top of {head}" in fixed
    figures = words(section(root, "record"))
    assert (
        "Verified by a machine 50% right 2 of 4 verdicts Self-reported 100% right 1 of" in figures
    )
    assert "verified: 2 of 4 right, 1 fixed · self-reported: 1 of 1 right" in figures

    opening = section(root, "overview")
    assert "Open bugs 1 A partial refund keeps all of the tax" in words(opening)
    assert cli(root, *commands(opening)[-1]).exit_code == 0
    assert "Open bug" not in words(report(root))


async def test_a_long_list_of_bugs_says_that_there_are_more(workspace, root, monkeypatch):
    monkeypatch.setattr(page, "_OVERVIEW_ROWS", 2)
    async with connect(workspace) as agent:
        for _ in range(3):
            await step(agent, await open_chain(agent), antitheses=[settled("confirmed", impact=0)])
    assert "Open bugs over 2 " in words(section(root, "overview"))
    assert section(root, "chains").count('data-state="open bug"') == 3


async def test_overconfidence_is_given_in_points(workspace, root):
    async with connect(workspace) as agent:
        for number in range(12):
            await finished(agent, number < 3, prior=1.0)
    text = words(section(root, "record"))
    assert text.count("overconfident by 70 points") == 2
    assert "expected 95% to be right, and 25% were" in text
    assert "The health check warns above 0.15" in text
    assert "drift_warning" not in text


@pytest.mark.parametrize(
    ("ruling", "expected"),
    [
        (debate.RULING, "Side B prevailed: Move it to Redis"),
        (debate.CRUX | {"winner": "A"}, "The referee leans to side A Keep it in SQLite"),
    ],
)
async def test_a_debate_gives_its_sides_in_words(workspace, root, ruling, expected):
    debate.furnish(root)
    experiment = run(root, ["echo", "lost 7 jobs"])
    measured = debate.claim("Seven are lost.", f"run:{experiment.id}", "lost 7")
    defence = debate.reply(["B1", "A1"], "Retries would hide the loss.")
    turns = [*debate.TURNS[:2], defence, debate.reply(["A3"], measured), debate.TURNS[4]]
    async with connect(workspace) as agent:
        argued = await debate.argue(agent, turns)
        await agent.call("run_dialectic", debate_id=argued["debate_id"], ruling=ruling)
    text = words(section(root, "debates"))
    assert expected in text
    assert "Defends A1" in text
    assert "notes.md:5 disputed by B, defended" in text
    assert "/backup refuted by B, unanswered" in text
    assert f"verified by a run run:{experiment.id} · echo 'lost 7 jobs' (exit 0)" in text


async def test_a_contradiction_quotes_both_positions(workspace, root):
    async with connect(workspace) as agent:
        first = await agent.call("run_socratic", message="Cache.", positions=["Cache every page"])
        await agent.call(
            "run_socratic",
            dialogue_id=first["dialogue_id"],
            question="Even the checkout?",
            message="No.",
            positions=[{"text": "Checkout is never cached", "contradicts": ["p1"]}],
        )
    expected = "First (p1) Cache every page But then (p2) Checkout is never cached"
    assert expected in words(section(root, "dialogues"))


def test_the_page_leads_with_the_commits_that_were_refused_and_then_checked(workspace, root):
    git(root, "init", "-q")
    commit(root, {"shop/__init__.py": ""})
    commit_with_checks(workspace, 3)
    opening = words(section(root, "overview"))
    assert opening.startswith("Commits refused 3 2 then checked, 1 went ahead unchecked")
    assert cli(root, "lessons").stdout.startswith(
        "Commits refused for a requirement: 3; then checked: 2"
    )
