import pytest

from tests.support.chains import contents, doubt, finished, open_chain, primers, settled, step
from tests.support.client import connect

THESIS = "parse_date returns timezone-aware datetimes"
LESSON = "parse_date returns naive datetimes, so comparing them with now(UTC) raises TypeError."


async def chain_of(agent, length):
    chain_id = await open_chain(agent)
    for number in range(1, length + 1):
        await step(agent, chain_id, f"Claim {number} holds.")
    return chain_id


async def standing(agent, chain_id):
    steps = (await agent.call("cot_health", chain_id=chain_id))["chain"]["steps"]
    return [each.get("synthesis", each["thesis"]) for each in steps if each["on_chain"]]


async def test_a_chain_of_n_steps_takes_n_plus_two_calls_and_raises_no_flag(workspace):
    theses = ["Set up the equation.", "Solve for t.", "Convert hours.", "Find the position."]
    async with connect(workspace) as agent:
        chain_id = await open_chain(agent, theses[0], "math")
        for number, prior in enumerate([0.85, 0.9, 0.88, 0.88], start=1):
            ahead = theses[number] if number < 4 else None
            result = await step(agent, chain_id, theses[number - 1], prior, next_thesis=ahead)
            assert (result["step"], result["predicted"], result["flags"]) == (number, prior, [])
            assert ("primers" in result) == (ahead is not None)
        outcome = await agent.call(
            "log_outcome", chain_id=chain_id, answer="138", ground_truth="138.0"
        )
    assert outcome["predicted"] == result["chain_predicted"] == pytest.approx(0.592416)
    assert (outcome["correct"], outcome["state"]) == (True, "complete")


async def test_a_second_chain_starts_empty(workspace):
    async with connect(workspace) as agent:
        await step(agent, await chain_of(agent, 2), prior=0.1)
        result = await step(agent, await open_chain(agent))
    assert (result["step"], result["chain_predicted"], result["backtracks_left"]) == (1, 0.9, 3)


async def test_a_revised_step_joins_only_with_a_synthesis(workspace):
    weighty = doubt(0.5, 1)
    async with connect(workspace) as agent:
        chain_id = await open_chain(agent)
        first = await step(agent, chain_id, antitheses=[doubt(0.01), weighty])
        assert (first["decision"], first["dominant"]) == ("revise", weighty)
        assert await standing(agent, chain_id) == []
        second = await step(agent, chain_id, antitheses=[weighty], synthesis="Only for ASCII.")
        await step(agent, chain_id, "Then this.", synthesis="Sent just in case.")
        assert (second["step"], second["chain_predicted"]) == (1, 0.5)
        assert await standing(agent, chain_id) == ["Only for ASCII.", "Then this."]


async def test_a_rejection_spends_a_backtrack_and_the_retreat_after_it_is_free(workspace):
    async with connect(workspace) as agent:
        chain_id = await chain_of(agent, 3)
        rejected = await step(agent, chain_id, "A bad idea.", 0.2)
        assert (rejected["step"], rejected["backtracks_left"]) == (4, 2)
        assert len(await standing(agent, chain_id)) == 3
        free = await step(agent, chain_id, "A new branch.", backtrack_to=1)
        assert (free["step"], free["backtracks_left"], free["chain_predicted"]) == (2, 2, 0.81)
        paid = await step(agent, chain_id, "From the top.", backtrack_to=0)
        assert (paid["step"], paid["backtracks_left"]) == (1, 1)
        assert await standing(agent, chain_id) == ["From the top."]


@pytest.mark.parametrize("fourth", [{"prior": 0.1}, {"backtrack_to": 0}])
async def test_needing_a_fourth_backtrack_ends_the_chain(workspace, fourth):
    async with connect(workspace) as agent:
        chain_id = await open_chain(agent)
        for number in range(3):
            third = await step(agent, chain_id, f"Bad idea {number}.", 0.1)
        assert (third["state"], third["backtracks_left"]) == ("open", 0)
        await step(agent, chain_id, "A sound step.")
        ended = await step(agent, chain_id, THESIS, **fourth)
        assert (ended["state"], ended["backtracks_left"]) == ("partial", 0)
        assert await standing(agent, chain_id) == ["A sound step."]
        refusal = await agent.refused(
            "log_step", chain_id=chain_id, thesis="More.", prior=0.9, antitheses=[doubt()]
        )
        assert "partial" in refusal
        outcome = await agent.call("log_outcome", chain_id=chain_id, lesson=LESSON)
        assert outcome["state"] == "partial"
        assert LESSON in (await primers(agent, THESIS, "lesson"))[0]["text"]


async def test_one_antithesis_must_owe_nothing_to_the_primers(workspace):
    async with connect(workspace) as agent:
        await finished(agent, False, THESIS, lesson=LESSON, failure_mode="naive time")
        opened = await agent.call("prime_antithesis", task="t", task_type="code", thesis=THESIS)
        lesson = opened["primers"][0]
        before = contents(workspace)
        borrowed = [
            [],
            [doubt(text="  ")],
            [doubt(primer_id=lesson["id"])],
            [
                doubt(
                    text="Comparing with now(UTC) will raise, as parseDate returns naive datetimes"
                )
            ],
            *([doubt(text=primer["text"])] for primer in opened["primers"]),
        ]
        move = {"chain_id": opened["chain_id"], "thesis": THESIS, "prior": 0.9}
        for antitheses in borrowed:
            assert "independent" in await agent.refused("log_step", antitheses=antitheses, **move)
        assert contents(workspace) == before
        own = doubt(text="parse_date may return None for a blank cell.")
        result = await agent.call("log_step", antitheses=[*borrowed[2], own], **move)
    assert result["flags"] == []


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"backtrack_to": 2}, "backtrack_to: the chain has 1 step"),
        ({"antitheses": [doubt(), doubt(primer_id="l_0")]}, "antitheses[1].primer_id"),
        ({"antitheses": [doubt(status="refuted")]}, "needs `evidence`"),
        ({"task_type": "math"}, "never crosses"),
        ({"chain_id": "c_gone"}, "Call cot_health"),
    ],
)
async def test_a_refused_step_changes_nothing(workspace, change, named):
    async with connect(workspace) as agent:
        chain_id = await chain_of(agent, 1)
        before = contents(workspace)
        move = {"chain_id": chain_id, "thesis": "t", "prior": 0.9, "antitheses": [doubt()]}
        assert named in await agent.refused("log_step", **move | change)
    assert contents(workspace) == before


async def test_a_chain_takes_two_hundred_steps_and_can_still_be_read(workspace):
    async with connect(workspace) as agent:
        chain_id = await chain_of(agent, 200)
        move = {"chain_id": chain_id, "thesis": "t", "prior": 0.9, "antitheses": [doubt()]}
        assert "at most 200" in await agent.refused("log_step", **move)
        health = await agent.call("cot_health", chain_id=chain_id)
    assert health["chain"]["steps"][-1]["step"] == 200
    assert health["chain"]["chain_predicted"] == pytest.approx(0.9**200)
    assert any("chain.steps" in note for note in health["cut"])


async def test_a_repeated_write_stores_nothing_but_opening_always_opens(workspace):
    async with connect(workspace) as agent:
        chain_id = await open_chain(agent)
        assert await open_chain(agent) != chain_id
        writes = [
            ("prime_antithesis", {"thesis": THESIS}),
            ("log_step", {"thesis": THESIS, "prior": 0.1, "antitheses": [doubt()]}),
            (
                "log_step",
                {"thesis": "b", "prior": 0.9, "antitheses": [doubt()], "next_thesis": "c"},
            ),
            ("log_outcome", {"correct": False, "evidence": "It raised.", "lesson": LESSON}),
            ("log_outcome", {"correct": True, "evidence": "A typo of mine.", "amend": True}),
        ]
        for tool, arguments in writes:
            first = await agent.call(tool, chain_id=chain_id, **arguments)
            before = contents(workspace)
            assert await agent.call(tool, chain_id=chain_id, **arguments) == first
            assert contents(workspace) == before


async def test_a_dry_run_scores_as_the_step_then_does(workspace):
    async with connect(workspace) as agent:
        for _ in range(6):
            await finished(agent, False)
        chain_id = await open_chain(agent)
        move = {"prior": 0.9, "antitheses": [doubt()]}
        dry = await agent.call("quant_synthesis", chain_id=chain_id, **move)
        assert await agent.call("quant_synthesis", task_type="Code", **move) == dry
        assert (await agent.call("quant_synthesis", **move))["predicted"] == 0.9
        real = await step(agent, chain_id, **move)
    assert dry["predicted"] == real["predicted"] < 0.7


async def test_worthless_confidence_is_sent_to_run_a_check_which_gets_it_through(workspace):
    async with connect(workspace) as agent:
        for number in range(30):
            await finished(agent, number % 2, prior=0.95)
        chain_id = await open_chain(agent)
        unchecked = await step(agent, chain_id, prior=0.99)
        checked = await step(agent, chain_id, antitheses=[settled("refuted")])
    assert (unchecked["decision"], checked["decision"]) == ("revise", "commit")
    assert "run a check" in unchecked["next"]


async def test_an_agent_that_is_held_back_and_goes_on_anyway_can_mend_its_record(workspace):
    async def attempt(correct):
        chain_id = await open_chain(agent)
        decision = (await step(agent, chain_id))["decision"]
        closed = await agent.call(
            "log_outcome", chain_id=chain_id, correct=correct, evidence="Ran."
        )
        return decision, closed.get("flags")

    async with connect(workspace) as agent:
        poor = [await attempt(number % 2 == 0) for number in range(20)]
        mended = [await attempt(True) for _ in range(30)]
    assert poor[-1] == ("revise", ["ignored_revise"])
    assert mended[-1] == ("commit", None)


@pytest.mark.parametrize(
    ("lesson", "own"),
    [("it was wrong", "might be wrong"), ("off by one in the cache key", "off by one")],
)
async def test_a_word_or_two_in_common_with_a_lesson_is_no_rewording(workspace, lesson, own):
    async with connect(workspace) as agent:
        await finished(agent, False, THESIS, lesson=lesson)
        result = await step(agent, await open_chain(agent, THESIS), THESIS, 0.5, [doubt(text=own)])
    assert result["raw"] == 0.5


class TestRedFlags:
    async def test_a_thesis_that_memory_never_saw_still_gets_its_warning(self, workspace):
        async with connect(workspace) as agent:
            await finished(agent, False, THESIS, lesson=LESSON)
            result = await step(agent, await open_chain(agent), THESIS)
        assert result["flags"] == ["unprimed_step"]
        assert LESSON in result["missed"][0]["text"]

    async def test_a_lesson_left_unrated(self, workspace):
        async with connect(workspace) as agent:
            await finished(agent, False, THESIS, lesson=LESSON)
            result = await step(agent, await open_chain(agent, THESIS), THESIS)
        assert result["flags"] == ["unanswered_primer"]

    @pytest.mark.parametrize("token", [doubt(0), doubt(text="None."), doubt(text=THESIS)])
    async def test_an_antithesis_for_show(self, workspace, token):
        async with connect(workspace) as agent:
            result = await step(agent, await open_chain(agent, THESIS), THESIS, antitheses=[token])
        assert result["flags"] == ["token_antithesis"]

    async def test_the_same_objection_to_another_thesis(self, workspace):
        same = [doubt()]
        async with connect(workspace) as agent:
            chain_id = await open_chain(agent)
            await step(agent, chain_id, antitheses=same, next_thesis=THESIS)
            result = await step(agent, chain_id, THESIS, antitheses=same)
        assert result["flags"] == ["recycled_antithesis"]

    async def test_retrying_a_rejected_thesis(self, workspace):
        again = "parseDate returns a timezone aware datetime."
        async with connect(workspace) as agent:
            chain_id = await open_chain(agent, THESIS)
            fatal = [settled("confirmed", "Its tzinfo is None.")]
            rejected = await step(agent, chain_id, THESIS, antitheses=fatal, next_thesis=again)
            result = await step(agent, chain_id, again)
            opposite = await step(
                agent, chain_id, "parse_date never returns timezone-aware datetimes"
            )
        assert rejected["primers"][0]["kind"] == "refuted"
        assert "Its tzinfo is None." in rejected["primers"][0]["text"]
        assert "repeats_refuted_thesis" in result["flags"]
        assert "repeats_refuted_thesis" not in opposite["flags"]

    async def test_kinder_numbers_and_an_unchanged_synthesis(self, workspace):
        async with connect(workspace) as agent:
            chain_id = await open_chain(agent, THESIS)
            await step(agent, chain_id, THESIS, 0.5)
            result = await step(agent, chain_id, THESIS, 0.6, synthesis=THESIS)
        assert result["flags"] == ["cosmetic_synthesis", "rescored_without_evidence"]

    async def test_settling_what_was_asked_is_no_flag(self, workspace):
        weighty = doubt(0.5, 1)
        async with connect(workspace) as agent:
            chain_id = await open_chain(agent)
            await step(agent, chain_id, antitheses=[weighty])
            result = await step(agent, chain_id, antitheses=[settled("refuted", weighty["text"])])
        assert (result["decision"], result["flags"]) == ("commit", [])
