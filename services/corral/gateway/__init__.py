"""Decides which host serves a call, and when. No other service talks to a host."""
