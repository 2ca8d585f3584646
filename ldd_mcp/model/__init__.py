"""A chat model behind any OpenAI-compatible endpoint. `openai` loads only when one is opened."""
