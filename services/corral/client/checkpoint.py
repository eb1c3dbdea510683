"""The client's calls to the checkpoint."""

from corral.client.transport import Transport


class CheckpointCalls(Transport):
    pass
