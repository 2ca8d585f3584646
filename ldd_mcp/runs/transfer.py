"""Reading runs from an export. Apart from `storage`, as hooks must not load pydantic."""

import math

from ldd_mcp.errors import LddError
from ldd_mcp.runs import storage
from ldd_mcp.runs.run import Run
from ldd_mcp.store import codec
from ldd_mcp.store.database import Db
from ldd_mcp.text import Json, clean, map_strings


def restore(db: Db, item: Json) -> bool:
    """Store what `storage.dump` gave. False if the run is already here."""
    item = map_strings(item, clean)
    values = {name: value for name, value in item.items() if name in Run._fields}
    try:
        run = codec.decode(Run, values, strict=True)
        citing = codec.decode(list[str], item.get("cited_by", []), "cited_by", strict=True)
    except codec.ShapeError as error:
        raise LddError(f"in a run, {error}") from None
    if not run.id.startswith("r_") or not math.isfinite(run.seconds):
        raise LddError("a run's `id` or `seconds` is not valid")
    is_new = storage.find(db, run.id) is None
    if is_new:
        storage.add(db, run)
    for record_id in citing:
        storage.cite(db, run.id, record_id)
    return is_new
