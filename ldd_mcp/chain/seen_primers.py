"""What one conversation has been shown, so that a general primer is not repeated."""

import time
from collections.abc import Iterable

from ldd_mcp.chain.state import Chain, Primer

_GENERAL = ("calibration", "step_effectiveness", "failure_mode")
# A server is not told when its client starts a new conversation. An idle spell counts as one.
_SILENCE_SECONDS = 3600


class SeenPrimers:
    def __init__(self) -> None:
        self._shown: dict[tuple[str, str, str], Primer] = {}
        self._last_call = time.monotonic()

    def is_new(self, chain: Chain, primer: Primer) -> bool:
        if time.monotonic() - self._last_call > _SILENCE_SECONDS:
            return True
        earlier = self._shown.get((chain.task_type, chain.agent, primer.id))
        # The counts change with every chain, so show it again only if the commonest mode changes.
        return earlier is None or earlier.failure_mode != primer.failure_mode

    def note(self, chain: Chain, primers: Iterable[Primer]) -> None:
        """Call it once the primers are certain to reach the agent."""
        if time.monotonic() - self._last_call > _SILENCE_SECONDS:
            self._shown.clear()
        self._last_call = time.monotonic()
        for primer in primers:
            if primer.kind in _GENERAL:
                self._shown[chain.task_type, chain.agent, primer.id] = primer

    def recall(self, chain: Chain, primer_id: str) -> Primer | None:
        return self._shown.get((chain.task_type, chain.agent, primer_id))
