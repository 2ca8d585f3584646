from contextlib import closing
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ldd_mcp.calibration import storage as calibration_storage
from ldd_mcp.calibration.calibrator import Calibrator, Forecast, Observation, learn
from ldd_mcp.store.database import empty_database
from tests.support.observations import observations

AGENTS = ("a", "b", "pool", "")
TYPES = ("code", "math")
WRONG = Observation((Forecast(0.9, False),), False, None)
RIGHT = Observation((Forecast(0.9, False),), True, None)


@pytest.fixture
def db():
    with closing(empty_database()) as opened:
        yield opened


def put(db, number, observation, agent="a", task_type="code", order=None):
    order = f"{number if order is None else order:06}"
    calibration_storage.put(
        db, f"c{number}", task_type=task_type, agent=agent, order=order, observation=observation
    )


def everything(db):
    return {
        (t, agent): calibration_storage.load(db, t, agent)
        for t in TYPES
        for agent in (*AGENTS, None)
    }


def learned_without_a_store(ordered):
    states = {(t, agent): Calibrator() for t in TYPES for agent in (*AGENTS, None)}
    for _, (observation, agent, t, _) in ordered:
        if observation:
            states[t, None], states[t, agent] = learn(
                states[t, None], states[t, agent], observation
            )
    return {(t, agent): own.backed_by(states[t, None]) for (t, agent), own in states.items()}


numbers = st.integers(0, 170)
contents = st.tuples(
    st.none() | observations(), st.sampled_from(AGENTS), st.sampled_from(TYPES), numbers
)


def clear(db):
    for table in ("observations", "snapshots", "backlog"):
        db.execute(f"DELETE FROM calibration_{table}")


@settings(max_examples=20)
@given(
    st.sampled_from([0, 5, 64, 79, 80, 81, 150]),
    st.lists(st.tuples(numbers, contents), max_size=6),
)
def test_any_puts_give_what_learning_in_order_gives(db, size, changes):
    clear(db)
    random = Random(size)
    start = [
        (n, (random.choice([RIGHT, WRONG]), random.choices(AGENTS, [20, 5, 1, 1])[0], "code", n))
        for n in range(size)
    ]
    for number, content in start + changes:
        put(db, number, *content)
    found = everything(db)
    ordered = sorted(dict(start + changes).items(), key=lambda item: (item[1][3], f"c{item[0]}"))
    assert found == learned_without_a_store(ordered)
    clear(db)
    for number, content in ordered:
        put(db, number, *content)
    assert found == everything(db)


def test_removing_the_newest_again_and_again_retraces_every_state(db):
    states = []
    for number in range(150):
        states.append(everything(db))
        put(db, number, WRONG if number % 3 else RIGHT, "b" if number % 50 == 7 else "a")
    for number in reversed(range(150)):
        put(db, number, None)
        assert everything(db) == states[number]
    assert not db.execute("SELECT 1 FROM calibration_snapshots").fetchall()


def test_a_new_agent_gets_the_pool_and_another_task_type_gets_nothing(db):
    for number in range(10):
        put(db, number, WRONG)
    assert calibration_storage.load(db, "code", "new").predict(0.9, checked=False) < 0.3
    assert calibration_storage.load(db, "code", "new") == calibration_storage.load(db, "code", None)
    assert calibration_storage.load(db, "math", "a") == Calibrator()


def test_an_agents_own_record_is_not_moved_by_others(db):
    put(db, 0, WRONG)
    before = calibration_storage.load(db, "code", "a")
    for number in range(1, 100):
        put(db, number, RIGHT, "b")
    assert calibration_storage.load(db, "code", "a") == before


def test_a_long_history_keeps_few_snapshots_and_a_recent_change_learns_little_again(
    db, monkeypatch
):
    for number in range(1000):
        put(db, number, WRONG if number % 3 else RIGHT)
    assert db.execute("SELECT count(*) FROM calibration_snapshots").fetchone()[0] < 200
    calls = []
    monkeypatch.setattr(
        calibration_storage, "learn", lambda *given: calls.append(given) or learn(*given)
    )
    put(db, 1000, RIGHT)
    put(db, 1000, RIGHT)
    assert len(calls) == 1
    put(db, 998, RIGHT)
    assert len(calls) == 4


def test_it_is_read_back_from_disk_in_a_read_transaction(workspace):
    with workspace.store.write() as db:
        put(db, 0, WRONG)
    with workspace.store.read() as db:
        assert (
            calibration_storage.load(db, "code", "a") == learn(Calibrator(), Calibrator(), WRONG)[1]
        )
