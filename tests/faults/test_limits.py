"""Past each limit a refusal, and at it an answer, from a server with capped memory and time."""

import pytest

from ldd_mcp.text import MAX_TEXT
from tests.faults import extremes
from tests.faults.wire import DOUBT, OPENING
from tests.support.debate import FRAMING

LAUGHS = (
    '<!DOCTYPE t [<!ENTITY e0 "ha">'
    + "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    + ']><testsuite><testcase name="&e12;"/></testsuite>'
)
OUTSIDE = (
    '<!DOCTYPE t [<!ENTITY e SYSTEM "notes.md">]><testsuite><testcase>&e;</testcase></testsuite>'
)
DEEP = "<testsuite>" * 50_000 + "<testcase/>" + "</testsuite>" * 50_000


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return tmp_path_factory.mktemp("limits")


@pytest.fixture(scope="module")
def started(project):
    return []


@pytest.fixture
def server(project, started, request):
    """One server for them all, started under the first test's isolated environment."""
    if not started:
        started.append(extremes.Capped(project, seconds=5).__enter__())
        request.node.getparent(pytest.Module).addfinalizer(started[0].__exit__)
    return started[0]


def test_too_much_text_or_too_many_items_are_refused(server):
    step = {"chain_id": server.open_chain(), "thesis": "One.", "prior": 0.9, "antitheses": [DOUBT]}
    debate = server.call("run_dialectic", **FRAMING)["debate_id"]
    claims = {"debate_id": debate, "turn": {"claims": [{"text": "a"}] * 51}}
    for tool, arguments, limit in [
        ("prime_antithesis", OPENING | {"thesis": "a" * (MAX_TEXT + 1)}, "the limit is 20,000"),
        ("prime_antithesis", OPENING | {"task": "token=" * 3_000_000}, "the limit is 20,000"),
        ("prime_antithesis", OPENING | {"files": ["a.py"] * 101}, "at most 100 items"),
        ("prime_antithesis", OPENING | {"files": ["a.py"] * 200_000}, "at most 100 items"),
        ("prime_antithesis", OPENING | {"thesis" + "_" * 1_000_000: 1}, "not a known argument"),
        ("log_step", step | {"antitheses": [DOUBT] * 21}, "at most 20 items"),
        ("log_step", step | {"antitheses": [DOUBT] * 20_000}, "at most 20 items"),
        ("log_step", step | {"antitheses": "[" * 500_000}, "antitheses[0]: must be a JSON object"),
        ("log_step", step | {"prior": "1e999999999"}, "prior: must be a finite number"),
        ("log_step", step | {"backtrack_to": "9" * 100_000}, "backtrack_to: "),
        ("run_dialectic", claims, "at most 50 items"),
        ("run_socratic", {"message": "Hello", "positions": ["a"] * 201}, "at most 200 items"),
    ]:
        assert limit in server.refused(tool, **arguments)


@pytest.mark.parametrize("xml", [LAUGHS, OUTSIDE, DEEP], ids=["laughs", "outside", "deep"])
def test_a_report_with_entities_or_endless_nesting_is_refused(server, project, xml):
    chain_id = server.open_chain()
    (project / "report.xml").write_text(xml)
    for source in ({"junit_xml": xml}, {"junit_report": "report.xml"}):
        (field,) = source
        assert server.refused("log_outcome", chain_id=chain_id, **source).startswith(f"{field}:")


def test_a_huge_file_is_not_read(server, project):
    chain_id = server.open_chain()
    with (project / "huge.xml").open("wb") as stream:
        stream.truncate(2 * extremes.MEMORY)  # Sparse, so it takes no room.
    assert "larger than" in server.refused(
        "log_outcome", chain_id=chain_id, junit_report="huge.xml"
    )
    debate = server.call("run_dialectic", **FRAMING)["debate_id"]
    turn = {"claims": [{"text": "It says so.", "source": "huge.xml", "quote": "so it says"}]}
    (citation,) = server.call("run_dialectic", debate_id=debate, turn=turn)["citations"]
    assert citation["status"] != "verified"
    (project / "huge.xml").unlink()


@pytest.mark.parametrize(
    "answer",
    ["1e999999999", "1e-999999999", "1/1e999999999", "9" * MAX_TEXT, "1e" + "9" * 19_000],
    ids=lambda answer: answer[:14],
)
def test_a_vast_number_is_never_worked_out(server, answer):
    chain_id = server.open_chain()
    outcome = server.attempt("log_outcome", chain_id=chain_id, answer=answer, ground_truth="1")
    assert outcome.startswith("answer") if isinstance(outcome, str) else not outcome["correct"]


def test_deep_nesting_is_refused(server):
    for depth in (150, 900):
        thesis = "x"
        for _ in range(depth):
            thesis = [thesis]
        number = server.begin("prime_antithesis", **OPENING | {"thesis": thesis})
        server.ping()
        if depth == 150:
            assert server.outcome(number).startswith("thesis: must be a valid string")


def test_the_costliest_texts_are_answered(server):
    # A slice of each in one text keeps this quick. The soak sends each at full length.
    extremes.everywhere(server, "".join(text[:350] for text in extremes.NASTY))


def test_full_steps_and_turns_are_answered(server):
    extremes.heavy_chain(server, steps=2)
    extremes.heavy_debate(server, turns=1)
