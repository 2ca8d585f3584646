from hypothesis import given, settings
from hypothesis import strategies as st

from ldd_mcp.verify.citations import check_citation
from ldd_mcp.verify.cited_files import Sources

PIECES = [
    "a.txt",
    "..",
    "/",
    "\\",
    ":",
    "#L",
    "-",
    "1",
    "9" * 5000,
    "²",
    "*",
    "~",
    "\x00",
    "outside",
]
sources = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=6).map("".join)


@settings(max_examples=100)
@given(sources | sources.map("a.txt:".__add__), st.text() | st.just("beyond"), st.binary())
def test_any_citation_of_any_file_gets_a_status_and_none_reaches_outside(root, source, quote, data):
    (root.parent / "outside").write_text("beyond")
    (root / "a.txt").write_bytes(data)
    status = check_citation(Sources(root), source, quote).status
    assert status in ("verified", "not_found", "unchecked")
    assert status != "verified" or quote != "beyond" or b"beyond" in data
