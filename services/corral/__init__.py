"""A self-hosted agent platform for small local models on a fleet of Ollama hosts.

The public Python API is what `corral.client` exports, the bodies in `corral.api.rest`, and the gRPC stubs
in `corral.api.v1`. All else is internal.
"""

__version__ = "0.2.0"
