import os
import sys
import threading
from importlib import import_module

import pytest

from ldd_mcp.errors import LddError
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.matching import semantic
from ldd_mcp.lessons.matching.scorer import Query, Scorer, SearchTerms
from ldd_mcp.workspace import Workspace
from tests.support.chains import finished
from tests.support.client import connect
from tests.support.lessons import TEXT, THESIS, forget, recalled, record, run, stored, teach

#: A folder with all-MiniLM-L6-v2. CI sets it, and then no test here may skip.
PUBLISHED_MODEL = os.environ.get("TEST_EMBEDDING_MODEL")
WORDS = ["[UNK]", "physician", "doctor", "vehicle", "automobile"]


def _field(number, value):
    """One field of a protocol buffer, which is all that writing a small ONNX file takes."""

    def varint(n):
        return bytes([n]) if n < 128 else bytes([n % 128 + 128]) + varint(n // 128)

    if isinstance(value, int):
        return varint(number * 8) + varint(value)
    return varint(number * 8 + 2) + varint(len(value)) + value


def _message(*fields):
    return b"".join(_field(number, value) for number, value in fields)


@pytest.fixture
def model(tmp_path):
    """A real model in a folder, which knows that two pairs of words are synonyms."""
    require = import_module if PUBLISHED_MODEL else pytest.importorskip
    np, _ = require("numpy"), require("onnxruntime")
    table = np.array([[0, 0], [1, 0], [1, 0], [0, 1], [0, 1]], dtype="<f4").tobytes()

    def port(name, kind):
        return _message((1, name), (2, _field(1, _field(1, kind))))

    graph = _message(
        (1, _message((1, b"table"), (1, b"input_ids"), (2, b"out"), (4, b"Gather"))),
        (2, b"synonyms"),
        (5, _message((1, len(WORDS)), (1, 2), (2, 1), (8, b"table"), (9, table))),
        (11, port(b"input_ids", 7)),
        (12, port(b"out", 1)),
    )
    (tmp_path / "model.onnx").write_bytes(_message((1, 8), (7, graph), (8, _field(2, 13))))
    vocabulary = ", ".join(f'"{word}": {number}' for number, word in enumerate(WORDS))
    (tmp_path / "tokenizer.json").write_text(
        '{"version": "1.0", "added_tokens": [], "pre_tokenizer": {"type": "Whitespace"}, '
        f'"model": {{"type": "WordLevel", "unk_token": "[UNK]", "vocab": {{{vocabulary}}}}}}}'
    )
    return tmp_path


def test_nearness_in_meaning_can_speak_alone_and_never_hides_a_restatement():
    terms = SearchTerms.of(Lesson(THESIS, TEXT))
    stranger, restatement = (Scorer(Query.of(text), {}, 1) for text in ("Elapsed time", THESIS))
    assert stranger.score(terms, 0.3) < 1 <= stranger.score(terms, 0.8)
    assert restatement.score(terms, 0.0) >= 1


@pytest.mark.parametrize("name", ["./no-such-folder", "nobody/no-model"])
async def test_a_missing_model_falls_back_to_words_and_says_so(workspace, name):
    workspace.embedding_model = name
    workspace.recaller.wait_for_model()
    async with connect(workspace) as agent:
        await finished(agent, False, THESIS, lesson=TEXT)
        result = await agent.call("prime_antithesis", thesis=THESIS, task="t", task_type="code")
    assert TEXT in result["primers"][0]["text"]
    assert f'words alone, as the embedding model "{name}" did not load' in result["note"]


def test_a_missing_extra_is_named(workspace, monkeypatch):
    monkeypatch.setitem(sys.modules, "numpy", None)
    workspace.embedding_model = "any/model"
    workspace.recaller.wait_for_model()
    assert "Install the semantic extra" in workspace.recaller.note


def test_a_damaged_model_falls_back(workspace, model):
    (model / "model.onnx").write_bytes(b"not a model")
    workspace.embedding_model = str(model)
    workspace.recaller.wait_for_model()
    teach(workspace)
    assert recalled(workspace) == [TEXT]
    assert "did not load" in workspace.recaller.note


def test_a_model_finds_other_words_and_follows_every_change(workspace, root, model):
    workspace.embedding_model = str(model)
    workspace.recaller.wait_for_model()
    teach(workspace, thesis="", text="Ask the physician")
    assert recalled(workspace, "doctor") == ["Ask the physician"]
    assert workspace.recaller.note is None
    assert recalled(workspace, "automobile") == recalled(workspace, "doctor", "math") == []
    run(root, "edit", stored(workspace)[0].id, "--text", "Park the vehicle")
    assert recalled(workspace, "doctor") == []
    assert recalled(workspace, "automobile") == ["Park the vehicle"]
    forget(workspace, "c_1")
    assert recalled(workspace, "automobile") == []
    with workspace.store.read() as db:
        assert db.execute("SELECT * FROM lesson_vectors").fetchall() == []


@pytest.mark.skipif(not PUBLISHED_MODEL, reason="TEST_EMBEDDING_MODEL names no model")
def test_a_published_model_finds_a_paraphrase_that_words_miss(workspace):
    lesson = "The automobile cannot halt on icy roads."
    thesis = "A car can stop on frozen streets."
    record(workspace, lesson)
    assert recalled(workspace, thesis) == []
    with Workspace(workspace.project, embedding_model=PUBLISHED_MODEL) as with_model:
        with_model.recaller.wait_for_model()
        assert recalled(with_model, thesis) == [lesson]
        assert recalled(with_model, "Make the toolbar icons larger.") == []
        assert with_model.recaller.note is None


def test_a_search_under_the_write_lock_does_not_wait_for_the_model(workspace, monkeypatch):
    release = threading.Event()

    def load(name):
        release.wait(60)
        raise LddError("it was never there")

    monkeypatch.setattr(semantic, "Embedder", load)
    monkeypatch.setattr(semantic, "_LOAD_WAIT", 60)
    workspace.embedding_model = "slow/model"
    with workspace.store.write():
        assert workspace.recaller.prepare(THESIS, write=False).vector is None
    assert "still loading" in workspace.recaller.note
    release.set()
