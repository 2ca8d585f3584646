"""An independent attack on an agent's thesis, by a model that has seen none of its primers."""

from collections.abc import Sequence
from typing import Any

import anyio

from ldd_mcp.chain.auto.roles import Attack, prompt, reply_limit
from ldd_mcp.config import Endpoint, Settings
from ldd_mcp.model.chat import Model
from ldd_mcp.model.failures import ModelTimeout
from ldd_mcp.model.play import EXPLORING, as_given, play
from ldd_mcp.text import clip, compact_json

# Clients give up on a tool call after about a minute.
_SECONDS = 45
# Five of these and five primers must fit in one result.
_MAX_TEXT = 600


async def attack(
    endpoint: Endpoint, settings: Settings, *, task: str, steps: Sequence[str], thesis: str
) -> list[dict[str, Any]]:
    """Antitheses as `{text, probability, impact}`, ready for `log_step`."""
    messages = prompt("attacker", settings, task, steps, thesis=compact_json(thesis))
    limit = reply_limit(settings)
    with anyio.move_on_after(_SECONDS):
        async with Model.bounded_by(settings, endpoint) as model:
            found = await play(
                model, messages, Attack, as_given, temperature=EXPLORING, max_tokens=limit
            )
        return [
            item.model_dump() | {"text": clip(item.text, _MAX_TEXT)} for item in found.antitheses
        ]
    raise ModelTimeout(
        f"{endpoint.model} made no attack within {_SECONDS} seconds. Call again without `attack`."
    )
