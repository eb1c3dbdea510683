"""The client's calls to the gateway."""

from corral.client.transport import Transport


class FleetCalls(Transport):
    pass
