"""An export of many chains, for measuring import and the report at size:

python -m tests.report.load chains_bigbench_mistake.jsonl 10000 load.jsonl [YEAR]

Each source row needs `task`, `question`, `steps`, `first_error`, `answer` and `target`. Rows are
used in turn. The scores, antitheses and rejected branches are made up from the row's own text.
"""

import json
import random
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

from ldd_mcp.chain import record_format
from ldd_mcp.chain.score import Antithesis
from ldd_mcp.chain.state import Chain, Outcome, Step, product


def write(path, rows, chains, year=2025):
    chance = random.Random(year)
    rows = chance.sample(rows, len(rows))
    with path.open("w", encoding="utf-8") as stream:
        for number in range(chains):
            at = datetime(year, 1, 1, tzinfo=UTC) + timedelta(minutes=30 * number)
            chain = _chain(rows[number % len(rows)], f"{at:%Y-%m-%dT%H:%M:%S.%f}Z", chance)
            line = {
                "format": "ldd-mcp export",
                "version": 1,
                **vars(record_format.to_record(chain)),
            }
            stream.write(json.dumps(line, default=vars) + "\n")
    return path


def _chain(row, at, chance):
    steps = []
    for number, thesis in enumerate(row["steps"][:150], 1):
        doubt = Antithesis(chance.choice(row["steps"]), chance.randint(1, 9) / 100, 0.5)
        if number - 1 == row["first_error"]:
            fatal = Antithesis(doubt.text, 0.9, 0.9)
            rejected = f"Rejected: {thesis}"
            steps.append(Step(at, number, rejected, 0.6, (fatal,), 0.19, 0.19, "reject", False))
        raw = chance.randint(90, 95) / 100
        steps.append(Step(at, number, thesis, raw, (doubt,), raw, raw - 0.02, "commit", True))
    chain_id = f"c_{chance.getrandbits(48):012x}"
    chain = Chain(chain_id, row["question"], row["task"], "load", at, tuple(steps))
    answer, truth = str(row["answer"]), str(row["target"])
    scores = (chain.predicted, product(step.raw for step in chain.path))
    return chain.then(Outcome(at, "ground_truth", answer == truth, *scores, answer, truth))


if __name__ == "__main__":
    source, size, target, *when = sys.argv[1:]
    lines = Path(source).read_text(encoding="utf-8").splitlines()
    write(Path(target), [json.loads(line) for line in lines], int(size), *map(int, when))
