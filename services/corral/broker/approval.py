"""Whether a call has the approval that the config asks for at this moment."""

from corral.api.errors import Code, CorralError
from corral.api.v1 import broker_pb2 as pb
from corral.broker.tools import Tool
from corral.common.trust import Caller


def check_approval(
    tool: Tool, call: pb.CallToolRequest, caller: Caller, approval: pb.Approval | None
) -> None:
    """Refuses a call that lacks the approval that its tool needs.

    An admin's direct call counts as approved. With no teams, everyone is an admin.
    """
    is_admins_own = caller.admin and not caller.run_id
    if tool.waits_for_approval and not (is_admins_own or (approval and _covers(approval, call))):
        message = f"'{tool.name}' needs approval; use `corral run`, or call it with an admin's key."
        raise CorralError(Code.PERMISSION_DENIED, message, {"reason": "needs_approval"})


def _covers(approval: pb.Approval, call: pb.CallToolRequest) -> bool:
    return approval.call.name == call.name and (approval.for_session or approval.call == call)
