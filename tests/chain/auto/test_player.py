import json

import pytest

from tests.support import endpoint as replies
from tests.support.client import cli, connect
from tests.support.endpoint import serve, status
from tests.support.scripted_chain import (
    PRIMED,
    TASK,
    TRUTH,
    asked,
    attack,
    configure,
    health,
    proposal,
    ratings,
    result_of,
    roles,
    run,
)

LESSON = "Recite the seven times table before multiplying, as neighbouring products get swapped"
WRONG = proposal("6 times 7 is 48, so the total is 8979", "8979")
REVIEW = {"diagnosis": "A slip", "failed_step": 1, "failure_mode": "Table slip", "lesson": LESSON}


def test_a_chain_runs_to_a_verified_answer(root):
    steps = [proposal(PRIMED), proposal("Add 8931 to that", "8,973", prior=0.8)]
    with serve(roles(Proposal=steps)) as server:
        result = result_of(root, server)
    shapes = [request.shape for request in server.requests]
    assert shapes == ["Proposal", "Attack", "Ratings", "Proposal", "Attack"]
    assert (result["state"], result["correct"], result["predicted"]) == ("complete", True, 0.72)
    assert (result["verified_by"], result["tokens"], result["calls"]) == ("ground_truth", 600, 5)
    assert PRIMED in asked(server, "Proposal")[1].text
    assert health(root)["task_types"][0]["outcomes"] == 1


def test_the_same_moves_leave_the_same_record_as_an_agents_calls(root, tmp_path):
    configure(root, "max_primers = 0")
    with serve(roles(Proposal=[proposal("It is 42 plus 8931", TRUTH)])) as server:
        played = health(root, chain_id=result_of(root, server)["chain_id"])["chain"]

    def call(tool, **arguments):
        return json.loads(cli(tmp_path, "call", tool, json.dumps(arguments)).stdout)

    step = {"thesis": "It is 42 plus 8931", "step_type": "arithmetic"}
    opened = call("prime_antithesis", task=TASK, task_type="math", agent="scripted", **step)
    chain = {"chain_id": opened["chain_id"]}
    call("log_step", **chain, **step, prior=0.9, **attack())
    call("log_outcome", **chain, answer=TRUTH, ground_truth=TRUTH)
    assert played | chain == health(tmp_path, **chain)["chain"]


def test_a_failure_leaves_a_lesson_that_the_rater_sees_and_the_attacker_never_does(root):
    attacks = [attack(), attack(text=LESSON), attack()]
    with serve(roles(Proposal=WRONG, Attack=attacks, Review=REVIEW)) as server:
        first = result_of(root, server)
        del server.requests[:3]
        result_of(root, server)
    assert (first["state"], first["lesson"]) == ("failed", LESSON)
    assert (first["failed_step"], first["failure_mode"]) == (1, "table_slip")
    (rating,) = asked(server, "Ratings")
    assert LESSON in rating.text
    blind, again = asked(server, "Attack")
    assert LESSON not in blind.text
    assert "none of them is new" in again.text
    assert not any(word in again.text for word in ("primer", "Past fa", "l_"))


def test_the_ground_truth_enters_no_prompt(root):
    script = roles(
        Proposal=[proposal("Start"), proposal("A dead end"), WRONG] * 2,
        Attack=[attack(), attack(0.9), attack(0.5)] * 2,
        BranchPoint={"reason": "Only this step", "keep": 1},
        Revision={"synthesis": "About 8979", "answer": "8979"},
        Review=REVIEW,
        Solution={"reasoning": "48 and 8931", "answer": "8979"},
    )
    with serve(script) as server:
        for _ in range(2):
            assert result_of(root, server, "--compare-greedy")["lesson"] == LESSON
    assert len({request.shape for request in server.requests}) == 7
    assert not any(TRUTH in json.dumps(request) for request in server.requests)


def test_a_rated_primer_weighs_on_the_score_and_the_revision_replaces_the_answer(root):
    script = roles(
        Proposal=proposal(PRIMED, "8979"),
        Ratings=lambda request: ratings(request) | {"warning_1": attack(0.4)["antitheses"][0]},
        Revision={"synthesis": "6 times 7 is 42", "answer": TRUTH},
    )
    with serve(script) as server:
        result = result_of(root, server)
    (joined,) = (step for step in result["steps"] if step["on_chain"])
    assert (joined["raw"], joined["synthesis"], result["correct"]) == (0.5, "6 times 7 is 42", True)


def test_a_rejection_goes_back_to_the_branch_point(root):
    theses = [proposal(text) for text in ("Sound", "Misleading", "Absurd")]
    script = roles(
        Proposal=[*theses, proposal("Better", TRUTH)],
        Attack=[attack(), attack(), attack(0.9, "It divides by zero"), attack()],
        BranchPoint=[{"reason": "Far", "keep": 9}, {"reason": "The second misled", "keep": 1}],
    )
    with serve(script) as server:
        result = result_of(root, server)
    assert [step["thesis"] for step in result["steps"] if step["on_chain"]] == ["Sound", "Better"]
    assert (result["backtracks"], result["predicted"]) == (1, 0.81)
    assert "Misleading" not in asked(server, "Attack")[-1].text
    told = asked(server, "Proposal")[-1].text
    assert told.index("Absurd") < told.index("It divides by zero") < told.index("The second misled")


def test_a_fourth_rejection_ends_the_chain_as_partial(root):
    with serve(roles(Proposal=proposal("Guess", TRUTH), Attack=attack(0.9))) as server:
        result = result_of(root, server)
    assert (result["state"], result["ended"]) == ("partial", "max_backtracks")
    assert (len(result["steps"]), result["answer"], result["correct"]) == (4, None, None)


def test_running_out_of_steps_is_no_outcome(root):
    with serve(roles(Proposal=proposal("Think on"))) as server:
        result = result_of(root, server, "--max-steps", 2)
    assert (result["state"], result["ended"], len(result["steps"])) == (
        "unverified",
        "max_steps",
        2,
    )
    assert health(root)["task_types"][0]["outcomes"] == 0


@pytest.mark.parametrize(
    ("script", "ended"),
    [
        ({"Proposal": proposal("Sure", TRUTH, prior=12)}, "bad_reply"),
        ({"Proposal": {"thesis": "No prior", "answer": TRUTH}}, "bad_reply"),
        ({"Attack": {"antitheses": []}}, "bad_reply"),
        ({"Attack": replies.REFUSAL}, "bad_reply"),
        ({"Ratings": "They all look fine."}, "bad_reply"),
        ({"Attack": replies.OVERFLOW}, "context_overflow"),
        ({"Attack": status(500)}, "endpoint_error"),
    ],
)
def test_a_run_that_breaks_off_is_closed_with_no_made_up_number(root, script, ended):
    with serve(roles(**{"Proposal": proposal(PRIMED, TRUTH), **script})) as server:
        result = result_of(root, server, exit_code=1)
    assert (result["ended"], result["state"], result["steps"]) == (ended, "unverified", [])
    assert result["predicted"] is result["correct"] is None
    assert health(root)["open"] == []


def test_the_answer_of_a_step_that_never_joined_is_not_the_chains(root):
    script = roles(Proposal=proposal("Maybe", TRUTH), Attack=attack(0.5), Revision=replies.LENGTH)
    with serve(script) as server:
        result = result_of(root, server, exit_code=1)
    assert (result["state"], result["answer"], len(result["steps"])) == ("unverified", None, 1)


def test_an_endpoint_that_never_answers_leaves_nothing_behind(root):
    with serve([status(401)]) as server:
        ran = run(root, server, "--compare-greedy")
    assert (ran.exit_code, ran.stdout) == (1, "")
    assert "OPENAI_API_KEY" in ran.stderr
    assert not (root / ".ldd").exists()


@pytest.mark.parametrize(
    "review", [REVIEW | {"failed_step": 5}, status(500), {"diagnosis": "I cannot find it"}]
)
def test_the_verdict_stands_when_no_lesson_can_be_drawn(root, review):
    with serve(roles(Proposal=WRONG, Review=review)) as server:
        result = result_of(root, server)
    assert (result["state"], result["lesson"], result["failure_mode"]) == ("failed", None, None)


def test_an_answer_that_cannot_be_compared_is_not_put_back_to_the_model(root):
    with serve(roles(Proposal=[proposal("Half", "50")])) as server:
        result = result_of(root, server, truth="50%")
    assert (result["ended"], result["state"]) == ("not_comparable", "unverified")


def test_the_adversary_makes_only_the_attacks_and_shares_the_budget(root):
    configure(root, "token_budget = 5000")
    costly = replies.completion(attack(), usage=(3000, 20))
    with serve(roles(Proposal=proposal(PRIMED), Attack=costly)) as server:
        result = result_of(root, server, "--adversary-model", "critic", exit_code=1)
    assert [request["model"] for request in server.requests] == [
        *("scripted", "critic", "scripted"),
        *("scripted", "critic"),
    ]
    assert (result["ended"], len(result["steps"])) == ("budget_spent", 1)


def test_people_see_each_step_and_no_terminal_codes(root):
    with serve(roles(Proposal=proposal("\x1b[2JIt is {{task}}", TRUTH))) as server:
        ran = run(root, server, "--input-price", 1, "--output-price", 5)
    assert ran.stderr == "Step 1: commit at 0.90. It is {{task}}\n"
    assert "Verdict:      right" in ran.stdout
    assert "240 in 2 calls, costing 0.0004" in ran.stdout


def test_a_key_alone_names_no_model(root):
    with serve([]) as server:
        server.env = {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "a-key"}
        ran = run(root, server)
    assert ran.exit_code == 1
    assert all(words in ran.stderr for words in ("LDD_MODEL", "need no key"))


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--ground-truth", " "], "ground_truth: it is blank"),
        (["--task", ""], "task: is blank"),
        (["--tasks", "tasks.jsonl"], "takes the place of"),
        (["--input-price", "1"], "or neither"),
        (["--input-price", "nan", "--output-price", "1"], "price of a million"),
    ],
)
def test_bad_flags_are_refused_before_any_request(root, flags, words):
    with serve([]) as server:
        ran = run(root, server, *flags)
    assert ran.exit_code
    assert words in ran.stderr


async def test_an_agent_can_ask_for_an_attack_on_a_chain_longer_than_the_window(root, workspace):
    configure(root, "context_window = 2000")
    with serve([attack(0.2, "Carries may be lost")]) as server:
        async with connect(workspace, server.endpoint) as agent:
            opened = await agent.call("prime_antithesis", thesis="Add", task=TASK, task_type="math")
            chain = {"chain_id": opened["chain_id"]}
            for number in range(12):
                thesis = f"Part {number}: " + "and so on " * 500
                await agent.call("log_step", **chain, thesis=thesis, prior=0.9, **attack())
            primed = await agent.call("prime_antithesis", **chain, thesis="Sum up", attack=True)
    assert primed["antitheses"] == attack(0.2, "Carries may be lost")["antitheses"]
    (request,) = server.requests
    assert all(words in request.text for words in (TASK, "Part 11", "Sum up", "left out"))
    assert len(request.text) < 4500
    assert not any(primer["text"] in request.text for primer in primed["primers"])
