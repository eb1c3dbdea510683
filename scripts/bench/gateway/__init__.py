"""The gateway beside LiteLLM and nginx."""
