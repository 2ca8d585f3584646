"""Prepare and score the trial. benchmarks/README.md says how to run it."""

import argparse
from pathlib import Path

from benchmarks.trial import material, prepare, score

BRIEF = (material.HERE / "brief.txt").read_text("utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", help="capture, nothing, notes, any name that starts ldd, or score")
    parser.add_argument("out", type=Path, help="the trial's folder")
    parser.add_argument("--tasks", default="*", help="a set under tasks/; by default all")
    parser.add_argument("--more-lessons", type=int, default=0, help="how many to add to an ldd arm")
    parser.add_argument("--long", action="store_true", help="the set in one conversation")
    arguments = parser.parse_args()
    step, out = arguments.step, arguments.out.resolve()
    if step == "score":
        for folder in sorted({plan.parents[1] for plan in out.glob("*/*/plan.json")}):
            lines = score.capture(folder) if folder.name == "capture" else score.arm(folder)
            print(folder.name, *lines, sep="\n  ")
        return
    if step == "capture":
        prepare.capture(out)
    elif step in ("nothing", "notes") or step.startswith("ldd"):
        lay_out = prepare.long_conversation if arguments.long else prepare.tasks
        lay_out(out, step, arguments.tasks, more_lessons=arguments.more_lessons)
    else:
        parser.error(f"{step} is not a step")
    print(f"Give this to a fresh agent for each FOLDER under {out / step}:\n\n{BRIEF}")


main()
