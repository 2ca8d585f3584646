import json
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ldd_mcp.install.jsonc import JsonText
from ldd_mcp.install.toml_text import TomlText

ENTRY = {"command": "C:\\Pythön 3\\python", "args": ["a // b", '"']}
PLACE = ("servers", "ldd")

words = st.text(alphabet='ab/*"\\{},é', max_size=5) | st.just("servers")
values = st.recursive(
    st.none() | st.integers() | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=8,
)
objects = st.dictionaries(words.filter(lambda word: word != "servers"), values, max_size=3)
gaps = st.sampled_from(["", " ", "\n", "\n\t", " // a, }\n", "/* ] */", "\n  // b\n  "])


@st.composite
def commented(draw, value):
    if isinstance(value, dict):
        parts = [f"{json.dumps(k)}{draw(gaps)}:{draw(commented(v))}" for k, v in value.items()]
        comma = "," + draw(gaps) if parts and draw(st.booleans()) else ""
        text = "{" + draw(gaps) + f",{draw(gaps)}".join(parts) + comma + "}"
    else:
        text = json.dumps(value)
    return draw(gaps) + text + draw(gaps)


@given(objects, st.none() | objects, st.data(), st.sampled_from(["\n", "\r\n"]))
def test_json_takes_an_entry_and_gives_it_up_with_all_else_kept(others, servers, data, newline):
    value = others if servers is None else {"servers": servers} | others
    text = data.draw(commented(value)).replace("\n", newline)
    document = JsonText(text)
    document.put(PLACE, ENTRY)
    assert document.get(()) == others | {"servers": (servers or {}) | {"ldd": ENTRY}}
    document.remove(PLACE)
    assert {"servers": {}} | document.get(()) == {"servers": {}} | value
    for comment in ("// a, }", "/* ] */", "// b"):
        assert document.text.count(comment) == text.count(comment)


@given(objects, st.sampled_from([None, 0, 2, 4, "\t"]))
def test_plain_json_stays_plain(value, indent):
    document = JsonText(json.dumps(value, indent=indent), strict=True)
    document.put(PLACE, ENTRY)
    assert json.loads(document.text) == value | {"servers": {"ldd": ENTRY}}


@given(st.text(alphabet='{}[]",:1 \n', max_size=12).filter(str.strip))
def test_strict_reading_agrees_with_the_standard_library(text):
    try:
        expected = json.loads(text)
    except ValueError:
        with pytest.raises(json.JSONDecodeError):
            JsonText(text, strict=True)
    else:
        assert JsonText(text, strict=True).get(()) == expected


@given(objects, objects, st.data())
def test_a_json_entry_goes_from_wherever_it_was_moved_to(before, after, data):
    servers = before | {"ldd": 1} | after | {"kept": 2}
    document = JsonText(data.draw(commented({"servers": servers})))
    document.remove(PLACE)
    del servers["ldd"]
    assert document.get(()) == {"servers": servers}


TOML_PARTS = [
    '# the model\nmodel = "x"  # mine\nratio = nan',
    "[mcp_servers.other]\ncommand = 'y'\nargs = [\n  'a', # why\n]",
    '[profiles.a]\ntext = """\n[mcp_servers.ldd]\n"""',
    "[[hooks]]\nname = 1\n\n\n# trailing",
]


@given(
    st.sets(st.sampled_from(TOML_PARTS)),
    st.sampled_from(["", "\n", "\n\n"]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_toml_takes_a_table_and_gives_it_up_with_all_else_kept(parts, end, newline):
    text = ("\n\n".join(sorted(parts, key=TOML_PARTS.index)) + end).replace("\n", newline)
    document = TomlText(text)
    document.put(("mcp_servers", "ldd"), ENTRY)
    assert tomllib.loads(document.text)["mcp_servers"]["ldd"] == ENTRY
    document.remove(("mcp_servers", "ldd"))
    assert document.text.split() == text.split()


def test_a_toml_table_goes_without_the_comment_of_the_next():
    ours = '\n[mcp_servers.ldd]\ncommand = "x"\n\n[mcp_servers.ldd.env]\nA = "b"\n'
    rest = "\n# why I trust it\n[projects.a]\nb = 1\n"
    document = TomlText("a = 1\n" + ours + rest)
    document.put(("mcp_servers", "ldd", "command"), "y")
    assert document.text == "a = 1\n" + ours.replace('"x"', '"y"') + rest
    document.remove(("mcp_servers", "ldd"))
    assert document.text == "a = 1\n" + rest


@pytest.mark.parametrize(
    "text",
    [
        'mcp_servers = { a = { command = "x" } } # note\n',
        'mcp_servers.a.command = "x" # note\n',
        '[mcp_servers] # note\na = { command = "x" }\n',
    ],
)
def test_toml_servers_may_be_written_inline_or_dotted(text):
    document = TomlText(text)
    document.put(("mcp_servers", "ldd"), ENTRY)
    assert tomllib.loads(document.text) == {"mcp_servers": {"a": {"command": "x"}, "ldd": ENTRY}}
    document.remove(("mcp_servers", "ldd"))
    assert tomllib.loads(document.text) == tomllib.loads(text)
    assert "# note" in document.text
