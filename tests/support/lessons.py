"""Short ways to put lessons into a store and ask for them."""

import json

from ldd_mcp.lessons import recording, sources
from ldd_mcp.lessons import storage as lesson_storage
from ldd_mcp.lessons.lesson import BY_COMMAND, STANDING, Sighting
from ldd_mcp.lessons.sightings import sync_source
from tests.support.client import cli

THESIS = "parse_duration can split the string on colons."
TEXT = "Durations over a day carry a day count, which the split read as hours."
MONEY = "Use Decimal for money, since binary fractions lose cents."
TRIGGER = {"when": r"\bfloat\(", "bad": "total = float(price)", "good": "total = Decimal(price)"}


def teach(workspace, chain_id="c_1", thesis=THESIS, text=TEXT, task_type="code", **more):
    with workspace.store.write() as db:
        sighting = Sighting("outcome", f"at {chain_id}", thesis, text, **more)
        sync_source(db, chain_id, task_type, [sighting], {})


def record(workspace, text, task_type=STANDING, replaces=None, author=BY_COMMAND, **fields):
    """Record a lesson as `lessons add` would, and give it."""
    draft = recording.Draft(task_type, {"text": text, **fields}, author, replaces)
    return recording.record(workspace.store, draft, timeout=5).lesson


def forget(workspace, chain_id):
    with workspace.store.write() as db:
        sync_source(db, chain_id, "code", [], {})
        lesson_storage.purge(db)
    workspace.store.scrub()


def stored(workspace):
    with workspace.store.read() as db:
        return sources.all_lessons(db, workspace.project)


def recalled(workspace, thesis=THESIS, task_type="code", write=True, **more):
    """The texts of the lessons shown for a thesis."""
    probe = workspace.recaller.prepare(thesis, write=write)
    with workspace.store.read() as db:
        found = workspace.recaller.search(db, probe, task_type=task_type, **more)
    return [lesson.text for lesson in found]


def run(root, *words):
    """The JSON that `ldd-mcp lessons` prints."""
    result = cli(root, "lessons", *words, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)
