"""A self-hosted agent platform for small local models on a fleet of Ollama hosts.

The public Python API is `corral.client` and `corral.api`. Every other module is internal.
"""

__version__ = "0.1.0"
