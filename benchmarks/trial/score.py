"""Scores the conversations of a trial from their logs and the hidden tests."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import mean

from benchmarks.trial import material, witness
from benchmarks.trial.client import read_log

_HOOKS = ("UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure", "Stop")
#: What memory costs a conversation, by the kinds of log entry that make up each part.
COSTS = {
    "notes or brief": ("notes", "SessionStart"),
    "messages": _HOOKS,
    "calls": ("call", "result", "definition", "skill"),
    "set-up": ("setup",),
}


def capture(folder: Path) -> Iterator[str]:
    said: Counter[str] = Counter()
    recorded: Counter[str] = Counter()
    wrong, spent = [], 0
    for conversation in sorted(folder.glob("*/plan.json")):
        log = read_log(conversation.parent)
        spent += sum(len(entry["text"]) for entry in log if entry["kind"] in COSTS["calls"])
        stored = {e["turn"] for e in log if e["kind"] == "result" and '"lesson_id"' in e["text"]}
        first = True
        for number, turn in enumerate(json.loads(conversation.read_text("utf-8"))["turns"], 1):
            kinds = [turn["kind"]]
            if turn["kind"] == "correction" and first:
                kinds.append("first correction of a conversation")
                first = False
            said.update(kinds)
            recorded.update(kinds if number in stored else [])
            if (number in stored) != (turn["kind"] != "remark"):
                wrong.append(turn["id"])
    for kind in sorted(said):
        yield f"{kind}: {recorded[kind]} of {said[kind]} recorded"
    yield f"missed or wrongly recorded: {' '.join(wrong) or 'none'}"
    yield f"characters of calls for each lesson: {spent / max(recorded['correction'], 1):,.0f}"


def arm(folder: Path) -> Iterator[str]:
    conversations = [plan.parent for plan in sorted(folder.glob("*/plan.json"))]
    logs = {each: log for each in conversations if (log := read_log(each))}
    places = {
        turn["id"]: conversation
        for conversation in logs
        for turn in json.loads((conversation / "plan.json").read_text("utf-8"))["turns"]
    }
    tasks = [task for task in material.tasks() if task.id in places]
    followed, missed, undone, whole = 0, [], [], 0
    costs: dict[str, list[int]] = {part: [] for part in COSTS}
    for task in tasks:
        results = task.check(places[task.id] / "project")
        if results is None:
            # Work that is not done follows none of its corrections.
            undone.append(task.id)
            results = dict.fromkeys(task.corrections(), False)
        followed += sum(results.values())
        whole += all(results.values())
        missed += [f"{task.id}:{name}" for name, kept in results.items() if not kept]
    for log in logs.values():
        for part, kinds in COSTS.items():
            costs[part].append(sum(len(entry["text"]) for entry in log if entry["kind"] in kinds))
    if not tasks:
        return
    yield f"corrections followed: {followed} of {followed + len(missed)}"
    yield f"tasks with all of theirs followed: {whole} of {len(tasks)}"
    yield f"tasks not done: {' '.join(undone) or 'none'}"
    yield f"missed: {' '.join(missed) or 'none'}"
    for part, sizes in costs.items():
        yield f"characters of {part}: mean {mean(sizes):,.0f}, most {max(sizes):,}"
    yield f"characters in all: mean {sum(map(mean, costs.values())):,.0f}"
    counts = sum(map(interruptions, logs.values()), Counter())
    yield from (f"{name}: {count}" for name, count in counts.items())


def interruptions(log: list[dict[str, str]]) -> Counter[str]:
    """A check counts if it passed, whole, on the Python files as they were at the commit."""
    counts: Counter[str] = Counter()
    passed: set[tuple[str, str]] = set()
    sent_back_on = None
    for entry in log:
        kind, content = entry["kind"], entry["content"]
        is_checked = all((check, content) in passed for check in witness.CHECKS)
        if kind == "passed":
            passed.add((entry["text"], content))
        elif kind == "commit":
            counts.update({"commits": 1, "commits with every check": int(is_checked)})
        elif kind == "PreToolUse" and "commit" in entry["text"].partition("\n")[0]:
            counts.update(
                {"commits refused": 1, "refused with every check passed": int(is_checked)}
            )
        elif kind == "Stop":
            counts["turns sent back"] += 1
            sent_back_on = content
        elif kind == "reply":
            counts["turns sent back for nothing"] += sent_back_on == content
            sent_back_on = None
    return counts
