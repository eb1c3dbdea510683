"""Decides which Ollama host serves a call, and when. No other service talks to Ollama."""
