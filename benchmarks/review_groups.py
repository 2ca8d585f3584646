"""How `learn --reviews` groups real comments. Run: python -m benchmarks.review_groups --data DIR

DIR holds `review_repeats.jsonl` and `review_comments.jsonl`: people's comments from
baz-scm/awesome-reviewers (Apache-2.0), of which a model paired those that say the same thing.
Other comments may repeat each other too, so not every unlabelled pair is wrong.
"""

import argparse
import json
from itertools import combinations
from pathlib import Path

from ldd_mcp.learn.repeats import group_repeats


def rows(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def main(data: Path) -> None:
    repeats, others = rows(data / "review_repeats.jsonl"), rows(data / "review_comments.jsonl")
    found = unlabelled = possible = 0
    for repo in {row["repo"] for row in repeats}:
        pairs = [
            (x["first"]["comment"], x["later"]["comment"]) for x in repeats if x["repo"] == repo
        ]
        rivals = [row["comment"] for row in others if row["repo"] == repo]
        texts = list(dict.fromkeys([*(text for pair in pairs for text in pair), *rivals]))
        groups = [{texts[at] for at in group} for group in group_repeats(texts)]
        found += sum(any(group.issuperset(pair) for group in groups) for pair in pairs)
        joined = {frozenset(pair) for group in groups for pair in combinations(group, 2)}
        unlabelled += len(joined - set(map(frozenset, pairs)))
        possible += len(texts) * (len(texts) - 1) // 2
    print(f"{found} of {len(repeats)} labelled pairs share a candidate.")
    print(f"So do {unlabelled:,} other pairs, of {possible:,} in all.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    main(parser.parse_args().data)
