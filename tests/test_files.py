import pytest

from ldd_mcp.errors import LddError
from ldd_mcp.files import decode, read_text

TEXTS = [
    "Prices are in €, never £.",
    '{"lesson": "Größe prüfen"}',
    "- Don’t – ever",
    "encoding = 1 •",
]
UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


@pytest.mark.parametrize("encoding", [*UNICODE, "cp1252"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding):
    for text in TEXTS:
        (path := tmp_path / "a").write_bytes(f"{text}\r\n".encode(encoding))
        assert read_text(path) == f"{text}\n"


def test_one_line_from_another_editor_spoils_no_other():
    assert decode("“a” ログ\n".encode() + "café\n".encode("cp1252")) == "“a” ログ\ncafé\n"


@pytest.mark.parametrize(("text", "encoding"), [("Не пиши так", "cp1251"), ("不要用浮点数", "gbk")])
def test_another_script_is_refused_by_name_and_never_guessed(tmp_path, text, encoding):
    (path := tmp_path / "rules.md").write_bytes(f"x = {text}".encode(encoding))
    with pytest.raises(LddError, match=r"rules\.md is not UTF-8"):
        read_text(path)
    assert decode(path.read_bytes()).startswith("x = \ufffd")
