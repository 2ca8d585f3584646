"""Whether a skeptic drops the false findings of `benchmarks.replay`, and keeps the true ones.

    python -m benchmarks.judged_replay PROJECT... --output OUT     # packets for fresh skeptics
    python -m benchmarks.judged_replay PROJECT... --output OUT --true 1 2 --false 3

Give the projects, `--commits`, `--sample` and `--seed` as for the replay, so that the findings have
the same numbers. `--true` and `--false` are another reader's labels; the replies are OUT/*/*.json.
A packet holds what the commit did to the finding's file.
"""

import argparse
import random
from pathlib import Path

from benchmarks.judged_review import hand_out, replies_in
from benchmarks.replay import replay
from ldd_mcp.project import find_project
from ldd_mcp.review import verdicts
from ldd_mcp.review.judged import JudgedReview


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", type=Path, nargs="+")
    for name, default in (("--commits", 100), ("--sample", 30), ("--seed", 0)):
        parser.add_argument(name, type=int, default=default)
    parser.add_argument("--output", type=Path, required=True)
    for name in ("--true", "--false"):
        parser.add_argument(name, type=int, nargs="*", default=[])
    options = parser.parse_args()
    found = [
        (root, finding, change)
        for root in options.projects
        for finding, _, _, change in replay(root.resolve(), options.commits)
    ]
    sample = random.Random(options.seed).sample(found, min(options.sample, len(found)))
    if not {*options.true, *options.false} <= set(range(1, len(sample) + 1)):
        raise SystemExit(f"The findings are numbered from 1 to {len(sample)}.")
    replies = replies_in(options.output)
    texts, kept = {}, set()
    for number, (root, finding, change) in enumerate(sample, 1):
        judged = JudgedReview(find_project(str(root)).without_personal(), [change], on_branch=False)
        packets = judged.packets()
        showing = {x.id: n for n, x in enumerate(packets.parts, 1) if finding in x.findings}
        texts |= {id_: packets.as_text(part) for id_, part in showing.items()}
        own = [reply for reply in replies if reply.packet in showing]
        if finding in verdicts.apply(judged.unjudged, packets, own).findings:
            kept.add(number)
    if not (options.true or options.false):
        hand_out(texts, options.output)
    elif missing := texts.keys() - {reply.packet for reply in replies}:
        raise SystemExit(f"No reply names the packet {missing.pop()}.")
    else:
        print(f"False findings dropped: {len(set(options.false) - kept)} of {len(options.false)}.")
        print(f"True findings kept: {len(kept.intersection(options.true))} of {len(options.true)}.")


if __name__ == "__main__":
    main()
