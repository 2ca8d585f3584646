import json

from ldd_mcp import __version__
from tests.support.chains import doubt
from tests.support.client import cli


def test_an_agent_with_only_a_shell_takes_a_chain_to_its_outcome(root):
    opening = json.dumps({"task": "Größe", "task_type": "code", "thesis": "It fits."})
    chain = {
        "chain_id": json.loads(cli(root, "call", "prime_antithesis", opening).output)["chain_id"]
    }
    move = json.dumps(chain | {"thesis": "It fits.", "prior": 0.9, "antitheses": doubt()})
    logged = cli(root, "call", "log_step", "-", input=move.encode("utf-16"))
    assert json.loads(logged.output)["decision"] == "commit"
    closing = json.dumps(chain | {"check": "tests"})
    closed = cli(root, "call", "log_outcome", closing, "--check", "tests=exit 0")
    assert json.loads(closed.output)["state"] == "complete"
    assert json.loads(cli(root, "call", "cot_health").output)["task_types"][0]["outcomes"] == 1


def test_a_refusal_goes_to_standard_error(root):
    for words, named in [
        (["log_step", "{"], "not valid JSON"),
        (["log_step", "[]"], "must be a JSON object"),
        (["log_step", "{}"], "prior: is required"),
        (["quant_synthesis", '{"prior": NaN, "antitheses": []}'], "finite"),
        (["log"], "log_step"),
    ]:
        result = cli(root, "call", *words)
        assert (result.exit_code, result.stdout, named in result.stderr) == (1, "", True)


def test_a_check_that_only_the_server_has_is_refused_with_the_flag_of_call(root):
    opening = json.dumps({"task": "t", "task_type": "code", "thesis": "It fits."})
    chain_id = json.loads(cli(root, "call", "prime_antithesis", opening).output)["chain_id"]
    result = cli(root, "call", "log_outcome", json.dumps({"chain_id": chain_id, "check": "tests"}))
    assert "call --check" in result.stderr


def test_the_schema_and_the_version_can_be_asked_for(root):
    assert json.loads(cli(root, "call", "log_step", "--schema").output)["name"] == "log_step"
    assert cli(root, "--version").output == f"ldd-mcp {__version__}\n"
