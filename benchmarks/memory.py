"""Every figure on calibration and recall, beside its baselines and its target.

python -m benchmarks.memory --data DIR [--model NAME]
"""

import argparse
from pathlib import Path

from benchmarks import calibration, recall
from ldd_mcp.errors import LddError

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    parser.add_argument("--model", metavar="NAME", help="also measure recall with this embedder")
    options = parser.parse_args()
    try:
        recall.main(options.data, None)
        if options.model:
            recall.main(options.data, options.model)
        calibration.main(options.data)
    except LddError as error:
        raise SystemExit(str(error)) from None
