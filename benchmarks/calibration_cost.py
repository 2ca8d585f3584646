"""Times calibration's own share of a call, at 100 chains and at many, in a store in memory.

python -m benchmarks.calibration_cost [--chains N]
"""

import argparse
from collections.abc import Callable
from contextlib import closing
from functools import partial
from random import Random
from statistics import median
from time import process_time

from ldd_mcp.calibration import storage as calibration_storage
from ldd_mcp.calibration.calibrator import Forecast, Observation
from ldd_mcp.store.database import Db, empty_database

random = Random(0)


def put(db: Db, number: int, steps: int = 3) -> None:
    forecasts = tuple(
        Forecast(random.randint(60, 99) / 100, random.random() < 0.3) for _ in range(steps)
    )
    calibration_storage.put(
        db,
        f"chain_{number:08}",
        task_type="code",
        agent=f"model_{number % 2}",
        order=f"{number:032}",
        observation=Observation(forecasts, random.random() < 0.7, None),
    )


def predict(db: Db) -> None:
    calibration_storage.load(db, "code", "model_0").predict(random.random(), checked=False)


def report(name: str, calls: list[Callable[[], None]]) -> None:
    times = []
    for call in calls:
        start = process_time()
        call()
        times.append(process_time() - start)
    print(f"  {name:<32}{median(times) * 1000:>10.2f} ms")


def main(chains: int) -> None:
    for size in (100, chains):
        with closing(empty_database()) as db:
            empty = len(db.serialize())
            for number in range(size):
                put(db, number)
            print(f"{size:,} chains, {(len(db.serialize()) - empty) / 1e6:.1f} MB, median CPU time")
            report("load and predict", [partial(predict, db)] * 50)
            report("add 3 steps", [partial(put, db, size + n) for n in range(50)])
            report("replace the newest", [partial(put, db, size + 49)] * 50)
            report("replace the tenth newest", [partial(put, db, size + 40)] * 50)
            report("add 15 steps", [partial(put, db, size + n, 15) for n in range(50, 100)])
            report("replace the oldest", [partial(put, db, 0)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chains", type=int, default=10_000, metavar="N")
    main(parser.parse_args().chains)
