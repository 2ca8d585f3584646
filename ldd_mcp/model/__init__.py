"""A chat model behind any OpenAI-compatible endpoint. `openai` loads only when one is opened."""

from ldd_mcp.model.chat import Model, require
from ldd_mcp.model.failures import BadReply, BudgetSpent, ContextOverflow, ModelError, ModelTimeout
from ldd_mcp.model.tokens import Message, Usage, estimate_messages, estimate_tokens

__all__ = [
    "BadReply",
    "BudgetSpent",
    "ContextOverflow",
    "Message",
    "Model",
    "ModelError",
    "ModelTimeout",
    "Usage",
    "estimate_messages",
    "estimate_tokens",
    "require",
]
