"""The client's calls to the broker."""

from corral.client.transport import Transport


class ToolCalls(Transport):
    pass
