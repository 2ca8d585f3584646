import json
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ldd_mcp.lessons.lesson import Rating, Sighting
from ldd_mcp.lessons.recall import recall_error
from ldd_mcp.lessons.sightings import sync_source
from ldd_mcp.words.similarity import stem
from tests.support.chains import finished, primers
from tests.support.client import connect
from tests.support.lessons import TEXT, THESIS, recalled, stored, teach


def matched(workspace, output):
    found = recall_error(workspace.store, output)
    return [lesson.text for lesson in found]


async def test_an_agent_is_shown_the_very_first_lesson_and_nothing_else(workspace):
    async with connect(workspace) as agent:
        await finished(agent, False, THESIS, lesson=TEXT)
        (primer,) = await primers(agent, "I'll call parseDuration here.", "lesson")
        assert TEXT in primer["text"]
        assert await primers(agent, "The logo should be blue.", "lesson") == []
        assert await primers(agent, THESIS, "lesson", task_type="math") == []


@pytest.mark.parametrize(
    ("failed", "asked"),
    [
        ("It works.", "It works."),
        ("x = 5", "x = 5"),
        ("The list is sorted.", "That list is already sorted, so I can bisect it."),
        ("The loop bound is inclusive.", "Loop bounds are inclusive"),
        ("getUserName never gives null", "The banner can print get_user_name directly in bold."),
        ("max_retry_count is enough", "Raise MaxRetryCount for the nightly uploader"),
        ("memoize is harmless", "I'll wrap the slow price lookup in `memoize`."),
        ("Le café est fermé", "cafe ferme"),
        ("日付の解析はタイムゾーンを無視できる", "タイムゾーンは無視します"),
        ("缓存永远不会过期", "这个缓存不会过期吧"),
        ("Кэш всегда свежий", "кэш свежий"),
    ],
)
def test_a_restatement_or_a_shared_identifier_finds_a_lone_lesson(workspace, failed, asked):
    teach(workspace, thesis=failed, text="Wrong, as the probe showed.")
    assert recalled(workspace, asked)


@pytest.mark.parametrize(
    ("failed", "asked"),
    [
        (THESIS, "The banner string should be blue."),
        (THESIS, "I'll fix the typo in the paragraph on durations."),
        ("This function will work.", "I'll add a new function and a test."),
        (
            "Die Liste ist sortiert und der Index ist klein",
            "Die Farbe ist blau und der Rand ist rund",
        ),
        ("日付を解析することができます", "色を変更することができます"),
    ],
)
def test_a_word_in_common_is_not_enough(workspace, failed, asked):
    teach(workspace, thesis=failed)
    assert recalled(workspace, asked) == []


def test_words_of_one_family_meet(workspace):
    teach(workspace, thesis="Deleting the blank rows is harmless.", text="They were separators.")
    assert recalled(workspace, "I'll remove every empty record.")


@pytest.mark.parametrize(
    "forms",
    [
        "copy copies copied",
        "drop dropped dropping",
        "cache caches cached",
        "string strings",
        "class classes",
    ],
)
def test_forms_of_a_word_share_a_stem(forms):
    assert len(set(map(stem, forms.split()))) == 1


def test_files_context_and_feedback_each_rank(workspace):
    teach(workspace, "c_1", text="Invoices overflowed.", files=("app/billing.py",))
    teach(workspace, "c_2", text="Playlists stalled.", files=("app/player.py",))
    for text, file, word in (
        ("Invoices overflowed.", "billing", "invoice"),
        ("Playlists stalled.", "player", "playlist"),
    ):
        assert recalled(workspace, files=[f"/srv/app/{file}.py"])[0] == text
        assert recalled(workspace, context=f"Mend the {word}")[0] == text
    for rating, place in ((Rating(refuted=1), 1), (Rating(confirmed=1), 0)):
        for lesson in stored(workspace):
            with workspace.store.write() as db:
                sync_source(db, "c_3", "code", [], {lesson.id: rating})
            assert recalled(workspace).index(lesson.text) == place


def test_context_speaks_only_for_a_thesis_that_has_no_subject(workspace):
    teach(workspace)
    assert recalled(workspace, "That should fix it.", context=THESIS) == [TEXT]
    assert recalled(workspace, "The logo should be blue.", context=THESIS) == []


def test_a_chain_is_not_shown_what_only_it_has_seen(workspace):
    teach(workspace)
    assert recalled(workspace, exclude_source="c_1") == []
    teach(workspace, "c_2")
    assert recalled(workspace, exclude_source="c_1") == [TEXT]


def test_a_crowd_of_lookalikes_hides_nothing_and_stays_in_its_task_type(workspace):
    teach(workspace)
    with workspace.store.write() as db:
        for n in range(700):
            sighting = Sighting("1", "", THESIS, f"Shard {n} broke.")
            sync_source(db, f"crowd{n}", "other", [sighting], {})
    assert recalled(workspace, "Split the elapsed field at its colons.") == [TEXT]
    assert len(recalled(workspace, task_type="other")) == 3
    assert recalled(workspace, f"{THESIS} Shard 123.", "other")[0] == "Shard 123 broke."


@given(st.text() | st.text("\"'*():^-+ AND NEAR\x00\ud800¤§é_"))
def test_any_text_is_safe_to_store_and_to_search_for(workspace, text):
    teach(workspace, thesis=f"{text} sentinel", text=text, files=(text,), evidence=text)
    assert len(recalled(workspace, f"{text} sentinel", context=text, files=[text])) == 1
    assert len(matched(workspace, text)) <= 1


TRACEBACK = """Traceback (most recent call last):
  File "/srv/app/times.py", line 12, in {}
    hours = int(parts[0])
{}
"""


def test_an_error_finds_its_lesson_at_the_end_of_a_long_log(workspace):
    error = TRACEBACK.format("parse_duration", "ValueError: invalid literal for int(): '2 days, 1'")
    teach(workspace, evidence=error, task_type="debugging")
    noise = "".join(f"compiling unit {n} of the project\n" for n in range(2_000))
    assert matched(workspace, noise + error.replace("2 days", "9 days")) == [TEXT]
    assert matched(workspace, TRACEBACK.format("parse_duration", "NameError: name 'prts'")) == []
    assert matched(workspace, "test_parse_duration_split PASSED\nerror: disk quota") == []


@pytest.mark.parametrize(("name", "shown"), [("yaml", 1), ("requests", 0)])
def test_the_same_kind_of_error_about_something_else_is_no_match(workspace, name, shown):
    teach(workspace, text="ModuleNotFoundError: No module named 'yaml' means: install PyYAML.")
    error = TRACEBACK.format("load", f"ModuleNotFoundError: No module named '{name}'")
    assert len(matched(workspace, error)) == shown


def test_a_lesson_that_quotes_a_short_message_matches_it(workspace):
    teach(workspace, text="'database is locked' means that a cursor was left open.")
    assert matched(
        workspace, TRACEBACK.format("save", "sqlite3.OperationalError: database is locked")
    )


def test_asking_creates_no_store(workspace):
    assert recalled(workspace) == matched(workspace, "Error: anything") == []
    assert not workspace.project.folder.exists()


def test_hooks_can_import_recall_without_heavy_libraries():
    code = "import sys, ldd_mcp.lessons.recall; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"pydantic", "numpy", "sqlite_utils", "mcp"}.isdisjoint(loaded)


def test_the_bundled_set_meets_its_targets(workspace):
    data = Path(__file__).parents[2] / "benchmarks" / "data"
    taught, queries = (
        [json.loads(line) for line in (data / f"recall_{name}.jsonl").read_bytes().splitlines()]
        for name in ("lessons", "queries")
    )
    for row in taught:
        more = {"failure_mode": row["failure_mode"], "files": tuple(row["files"])}
        teach(workspace, row["id"], row["thesis"], row["lesson"], **more)
    ids, right = {row["lesson"]: row["id"] for row in taught}, {}
    for query in queries:
        shown = {ids[text] for text in recalled(workspace, query["thesis"], files=query["files"])}
        good = bool(shown & set(query["expect"])) if query["expect"] else not shown
        right.setdefault(query["kind"], []).append(good)
    for kind, target in (("near", 0.85), ("far", 0.25), ("unrelated", 0.7)):
        assert sum(right[kind]) >= target * len(right[kind]), kind


@pytest.mark.parametrize(
    ("lesson", "thesis", "unrelated"),
    [
        (
            "주문의 금액은 정수로 저장해야 합니다",
            "주문을 받고 금액도 실수로 둔다",
            "버튼의 색은 파란색으로 바꿉니다",
        ),
        (
            "캐시에서는 토큰을 갱신하지 않는다",
            "캐시가 토큰의 갱신을 맡는다",
            "문서에서는 오타를 고치지 않는다",
        ),
        (
            "Суммы заказов хранятся в копейках",
            "Сумму заказа держим дробной",
            "Поменяем цвет кнопки",
        ),
        ("المبالغ في الطلبات أعداد صحيحة", "نخزن مبالغ طلبات كسرية", "نغير لون الزر"),
    ],
)
def test_a_word_is_found_whatever_particle_or_ending_it_has(workspace, lesson, thesis, unrelated):
    teach(workspace, thesis="", text=lesson)
    assert recalled(workspace, thesis) == [lesson]
    assert recalled(workspace, unrelated) == []


def test_another_task_type_that_holds_a_match_is_named(workspace):
    teach(workspace, task_type="debugging")
    teach(workspace, "c_2", "Sockets close.", "They leak.", task_type="math")

    def other(thesis, task_type="code"):
        probe = workspace.recaller.prepare(thesis)
        with workspace.store.read() as db:
            return workspace.recaller.other_type_with_match(db, probe, task_type=task_type)

    assert other(THESIS) == "debugging"
    assert other(THESIS, "debugging") is other("The string is fine.") is None
