"""How long to wait before a failed request is sent again, and when to give up."""

import random

import anyio

from ldd_mcp.model.failures import ModelError
from ldd_mcp.model.transport import RequestFailed

_PAUSES = (0.5, 1.5, 4.0, 8.0, 15.0)
_RETRIES = 3
_RATE_LIMITED = 429


async def back_off(failure: RequestFailed, earlier_failures: int, deadline: float) -> None:
    """Wait for the next try, or raise if there should be none."""
    asked, left = failure.retry_after, deadline - anyio.current_time()
    # A rate limit is often per minute, so one that names no wait is tried until the deadline.
    until_deadline = failure.status == _RATE_LIMITED and asked is None
    if not failure.transient or (earlier_failures >= _RETRIES and not until_deadline):
        raise failure
    if asked is not None:
        if asked >= left:
            raise ModelError(
                f"{failure} It asks for {asked:,.0f} seconds, which is past the deadline."
            )
        await anyio.sleep(asked)
        return
    # The last pauses are shortened, to leave time for the reply.
    pause = min(_PAUSES[min(earlier_failures, len(_PAUSES) - 1)], left / 2)
    if pause < _PAUSES[0]:
        raise failure
    await anyio.sleep(pause * random.uniform(0.75, 1))
