"""The bodies of the REST API, shared by the edge and the client."""
