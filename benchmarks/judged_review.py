"""The judged review, on corrections that reviewers really had to repeat.

    python -m benchmarks.judged_review --data DIR                  # the right lesson is in a packet
    python -m benchmarks.judged_review --data DIR --prepare OUT    # packets for fresh skeptics
    python -m benchmarks.judged_review --data DIR --score OUT      # their replies, OUT/*/*.json

DIR holds review_repeats.jsonl and review_comments.jsonl, from baz-scm/awesome-reviewers
(Apache-2.0). A project's lessons are those written from its first comments, and its other comments
as they stand. Its skeptic gets the later changes, mixed with other changes whose own comments are
withheld.
"""

import argparse
import hashlib
import json
import random
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.repeats import read_rows
from ldd_mcp.diff.change import Change
from ldd_mcp.project import Project, find_project
from ldd_mcp.review import verdicts
from ldd_mcp.review.judged import JudgedReview
from ldd_mcp.review.packet import rule_line

READERS, OTHER_CHANGES, SAMPLE = 4, 2, 30
#: Changes to one file are set this many lines apart.
APART = 10_000


def lesson_id(row: dict) -> str:
    return "l_" + hashlib.sha1(json.dumps(row).encode()).hexdigest()[:6]


def change_of(commented: dict, first_line: int = 1) -> Change:
    lines: dict[str, list[tuple[int, str]]] = {"+": [], "-": [], " ": []}
    number = first_line
    for line in commented["code"].replace("\r", "").split("\n"):
        # The data drops the space before a hunk's first line.
        sign, text = (line[0], line[1:]) if line[:1] in lines else (" ", line)
        lines[sign].append((number, text))
        number += sign != "-"
    return Change(commented["path"], lines["+"], lines["-"], context=lines[" "])


@contextmanager
def project_with(pairs: list[dict], comments: list[dict]) -> Iterator[Project]:
    answers = {pair[side]["comment"] for pair in pairs for side in ("first", "later")}
    lessons = [pair["lesson"] | {"id": lesson_id(pair)} for pair in pairs] + [
        {"id": lesson_id(each), "lesson": each["comment"], "files": [each["path"]]}
        for each in comments
        if each["comment"] not in answers
    ]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, ".ldd").mkdir()
        text = "".join(json.dumps(lesson) + "\n" for lesson in lessons)
        Path(folder, ".ldd/lessons.jsonl").write_text(text, "utf-8")
        yield find_project(folder)


def by_project(pairs: list[dict], comments: list[dict]) -> Iterator[tuple[list[dict], list[dict]]]:
    for repo in sorted({pair["repo"] for pair in pairs}):
        yield tuple([row for row in each if row["repo"] == repo] for each in (pairs, comments))


def recall(pairs: list[dict], comments: list[dict]) -> None:
    """With a project's own comments nearly all rules fit, so the second row tests the ranking."""
    crowd = random.Random(0).sample(comments, 500)
    for name, extra in (("its project's comments", []), ("500 more from all projects", crowd)):
        held = cut = 0
        for own, others in by_project(pairs, comments):
            with project_with(own, others + [x for x in extra if x not in others]) as project:
                for pair in own:
                    parts = JudgedReview(project, [change_of(pair["later"])]).packets().parts
                    held += any(x.id == lesson_id(pair) for part in parts for x in part.rules)
                    cut += any(part.rules_left_out for part in parts)
        print(f"Among {name}: in the packet for {held} of {len(pairs)}; rules cut in {cut}.")


def trials(pairs: list[dict], comments: list[dict]) -> Iterator[tuple[JudgedReview, list[dict]]]:
    """Each project's review, with the pair or comment behind each of its changes, in order."""
    for own, others in by_project(pairs, comments):
        chance = random.Random(own[0]["repo"])
        known = {pair[side]["code"] for pair in own for side in ("first", "later")}
        unrelated = [x for x in others if x["code"] not in known and change_of(x).added]
        withheld = chance.sample(unrelated, min(OTHER_CHANGES, len(unrelated)))
        cases = chance.sample(own + withheld, len(own + withheld))
        changes = [change_of(x.get("later", x), n * APART + 1) for n, x in enumerate(cases)]
        # Nor may a lesson be a comment on the very code that is judged.
        judged = {x.get("later", x)["code"] for x in cases}
        with project_with(own, [x for x in others if x["code"] not in judged]) as project:
            yield JudgedReview(project, changes), cases


def prepare(pairs: list[dict], comments: list[dict], out: Path) -> None:
    texts = {}
    for judged, _ in trials(pairs, comments):
        packets = judged.packets()
        texts |= {part.id: packets.as_text(n) for n, part in enumerate(packets.parts, 1)}
    hand_out(texts, out)


def hand_out(texts: dict[str, str], out: Path) -> None:
    """Packets, by id, shared evenly among a folder for each reader."""
    load = dict.fromkeys(range(1, READERS + 1), 0)
    for packet_id, text in texts.items():
        reader = min(load, key=load.__getitem__)
        load[reader] += len(text)
        (out / str(reader)).mkdir(parents=True, exist_ok=True)
        (out / f"{reader}/{packet_id}.txt").write_text(text + "\n", "utf-8")
    print(f"Characters for each reader: {load}")


def replies_in(out: Path) -> list[verdicts.Verdicts]:
    return [x for path in out.glob("*/*.json") for x in verdicts.read(path.read_bytes(), path.name)]


def score(pairs: list[dict], comments: list[dict], out: Path) -> None:
    replies = replies_in(out)
    counts: Counter[str] = Counter()
    kinds: dict[str, Counter[str]] = {pair["kind"]: Counter() for pair in pairs}
    elsewhere = []
    for judged, cases in trials(pairs, comments):
        packets = judged.packets()
        ids = {part.id for part in packets.parts}
        if missing := ids - {reply.packet for reply in replies}:
            raise SystemExit(f"No reply names the packet {missing.pop()}.")
        result = judged.close(packets, [reply for reply in replies if reply.packet in ids])
        counts["breaches dropped by code"] += len(result.judgement.notes)
        for number, case in enumerate(cases):
            before, after = (
                [x for x in each.findings if x.line // APART == number]
                for each in (judged.unjudged, result)
            )
            if "later" in case:
                was, now = (any(x.lesson_id == lesson_id(case) for x in y) for y in (before, after))
                kinds[case["kind"]].update(pairs=1, triggers=was, judged=now, either=was or now)
                continue
            counts["other changes"] += 1
            counts["triggers' findings on them"] += len(before)
            counts["judged findings on them"] += len(after)
            elsewhere += [
                f"Rule: {rule_line(result.lessons[x.lesson_id])}\nFile: {x.path}\n"
                f"Flagged line: {x.text}\nChange:\n{case['code']}\n"
                for x in after
            ]
    print("| Kind | Pairs | Triggers | Judged review | Trigger or skeptic |\n|---|---|---|---|---|")
    for kind, each in (kinds | {"all": sum(kinds.values(), Counter())}).items():
        figures = (int(each[name]) for name in ("pairs", "triggers", "judged", "either"))
        print(f"| {kind} | {' | '.join(map(str, figures))} |")
    print(dict(counts))
    sample = random.Random(0).sample(elsewhere, min(SAMPLE, len(elsewhere)))
    text = "\n".join(f"## Finding {number}\n{each}" for number, each in enumerate(sample, 1))
    (out / "sample.txt").write_text(text, "utf-8")
    print(f"{len(sample)} of those findings are in {out / 'sample.txt'}, for another fresh reader.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--prepare", type=Path)
    parser.add_argument("--score", type=Path)
    options = parser.parse_args()
    data = [read_rows(options.data / f"review_{name}.jsonl") for name in ("repeats", "comments")]
    if options.prepare:
        prepare(*data, options.prepare)
    elif options.score:
        score(*data, options.score)
    else:
        recall(*data)


if __name__ == "__main__":
    main()
