"""From a caller's request to a run that is ready: its checks, agent, model, tools and files."""
