"""Run one hidden test on the project in the current folder: `check.py SET TASK`."""

import json
import sys
from importlib import import_module
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path.cwd()))
    task_set, task = sys.argv[1:]
    followed = getattr(import_module(task_set), task)(import_module("shop").stocked())
    print("\n" + json.dumps(followed))
