"""Notes each check and commit of a long conversation, without the product's help.

It is the `ruff` on the agent's PATH, a pytest plugin, and git's post-commit hook.
"""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

CHECKS = ("format", "lint", "test")


def content(project: Path) -> str:
    files = sorted(path for name in ("depot", "tests") for path in (project / name).rglob("*.py"))
    listing = b"".join(bytes(path.relative_to(project)) + path.read_bytes() for path in files)
    return hashlib.sha256(listing).hexdigest()[:16]


def note(kind: str, text: str = "") -> None:
    folder = Path(os.environ["TRIAL_FOLDER"])
    entry = {"turn": 0, "kind": kind, "text": text, "content": content(folder / "project")}
    with (folder / "log.jsonl").open("a", encoding="utf-8") as stream:
        print(json.dumps(entry), file=stream)


def pytest_sessionfinish(session: Any, exitstatus: int) -> None:
    config = session.config
    is_whole = not config.option.keyword and not any(".py" in word for word in config.args)
    if exitstatus == 0 and is_whole:
        note("passed", "test")


if __name__ == "__main__":
    if sys.argv[1:] == ["commit"]:
        note("commit")
        sys.exit()
    status = subprocess.call([Path(sys.executable).with_name("ruff"), *sys.argv[1:]])
    check = {"format": "format", "check": "lint"}.get("".join(sys.argv[1:2]))
    if check and status == 0 and not any(word.endswith(".py") for word in sys.argv[1:]):
        note("passed", check)
    sys.exit(status)
