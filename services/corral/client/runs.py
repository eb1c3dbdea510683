"""The client's calls to the agent."""

from corral.client.transport import Transport


class RunCalls(Transport):
    pass
