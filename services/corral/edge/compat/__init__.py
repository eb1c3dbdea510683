"""The Ollama- and OpenAI-compatible APIs. Upstream is always Ollama's native one."""
