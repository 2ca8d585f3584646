from tests.support.chains import doubt, open_chain, settled, step
from tests.support.client import cli, connect
from tests.support.runs import CHECK, CLAIM, commit, git, run


def claim(root, text, command=("true",)):
    return run(root, command, "--claim", text, *CLAIM[2:])


async def test_it_gives_this_branchs_claims_as_strongly_as_they_were_shown(root, workspace):
    commit(root, {"value.txt": "1"})
    claim(root, "Merged long ago.")
    commit(root)
    git(root, "checkout", "-q", "-b", "sibling")
    claim(root, "On another branch.")
    git(root, "checkout", "-q", "-b", "fix")
    claim(root, "It was two all along.", CHECK)
    commit(root, {"value.txt": "2"})
    claim(root, "It is two <script>now.", CHECK)
    async with connect(workspace) as agent:
        chain_id = await open_chain(agent, task="Tidy up")
        found = [doubt(text="Windows may differ."), settled("confirmed", "Zero crashes.", impact=0)]
        await step(agent, chain_id, antitheses=found)
        await agent.call("log_outcome", chain_id=chain_id, correct=True, evidence="Looks fine.")

    text = cli(root, "show", "--since", "main").output
    sections = {part.split("\n")[0]: part for part in text.split("\n## ")}
    assert "fixed (failed, then passed): `grep -qx 2 value.txt`" in sections["Claims"]
    assert "the agent's word" in sections["Claims"].split("Tidy up")[1]
    assert "It was two all along." in sections["Tried, and shown wrong"]
    assert "Zero crashes." in sections["Open bugs"]
    assert "Windows may differ." in sections["Open doubts"]
    assert not any(words in text for words in ("long ago", "another branch", "<script>"))
    assert "all along" not in cli(root, "show", "--since", "HEAD").output

    git(root, "checkout", "-q", "main")
    commit(root, {"other.txt": "x"})
    git(root, "rebase", "-q", "main", "fix")
    assert cli(root, "show", "--since", "main").output == text


def test_a_bad_ref_is_named_and_an_idle_branch_says_so(root):
    commit(root)
    assert '"nope" is no commit' in cli(root, "show", "--since", "nope").output
    assert "No claim" in cli(root, "show", "--since", "main").output
    assert not (root / ".ldd").exists()
