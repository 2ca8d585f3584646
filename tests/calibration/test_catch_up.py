"""A change far back is learned outside the write lock, to the same result."""

import random

import pytest

from ldd_mcp.calibration import storage as calibration_storage
from ldd_mcp.calibration.calibrator import Calibrator, Forecast, Observation, learn
from tests.support.chains import finished
from tests.support.client import connect


@pytest.fixture(autouse=True)
def short_reach(monkeypatch):
    monkeypatch.setattr(calibration_storage, "_MOST_UNDER_LOCK", 3)


def put(store, history, number, correct):
    history[number] = Observation((Forecast(0.8, False),), correct, None)
    with store.write() as db:
        calibration_storage.put(
            db,
            f"c_{number}",
            task_type="code",
            agent=f"agent {number % 2}",
            order=f"{number:04}",
            observation=history[number],
            when="if_quick",
        )


def learned(store, agent="agent 0"):
    with store.read() as db:
        return calibration_storage.load(db, "code", agent)


def from_scratch(history):
    pool, own = Calibrator(), [Calibrator(), Calibrator()]
    for number, observation in sorted(history.items()):
        pool, own[number % 2] = learn(pool, own[number % 2], observation)
    return own[0].backed_by(pool)


@pytest.mark.parametrize("meanwhile", [None, 150, 148, 2, 100])
def test_others_write_while_it_catches_up(workspace, monkeypatch, meanwhile):
    store, history, rng = workspace.store, {}, random.Random(1)
    for number in range(150):
        put(store, history, number, rng.random() < 0.7)
    before = learned(store)
    put(store, history, 70, not history[70].correct)
    assert learned(store) == before
    waiting = [] if meanwhile is None else [meanwhile]

    def learn_and_interfere(*arguments):
        if waiting:
            number = waiting.pop()
            put(store, history, number, number not in history or not history[number].correct)
        return learn(*arguments)

    monkeypatch.setattr(calibration_storage, "learn", learn_and_interfere)
    calibration_storage.catch_up(store)
    assert learned(store) == from_scratch(history) != before


async def test_an_amendment_has_been_learned_when_its_call_returns(workspace):
    async with connect(workspace) as agent:
        oldest, *_ = [await finished(agent, True) for _ in range(6)]
        assert not learned(workspace.store, "tester").unchecked.blamed
        mended_key = {"answer": "1", "ground_truth": "2", "evidence": "e", "amend": True}
        await agent.call("log_outcome", chain_id=oldest, **mended_key)
    assert learned(workspace.store, "tester").unchecked.blamed
