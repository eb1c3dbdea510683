"""Tools, their audit records, skills and prompts."""

from corral.api.rest.tools import (
    CallPage,
    CallRequest,
    CallResult,
    Login,
    LoginCallback,
    LoginRequest,
    Logout,
    PromptList,
    SkillList,
    SkillText,
    StartedLogin,
    ToolList,
)
from corral.api.v1 import broker_pb2 as pb
from corral.edge.context import Services, new_router
from corral.edge.translate import to_body, to_message

router = new_router("tools")


@router.get("/v1/tools")
async def list_tools(peers: Services) -> ToolList:
    return to_body(ToolList, await peers.broker.ListTools(pb.ListToolsRequest()))


@router.get("/v1/skills")
async def list_skills(peers: Services) -> SkillList:
    return to_body(SkillList, await peers.broker.ListSkills(pb.ListSkillsRequest()))


@router.get("/v1/skills/{name:path}")
async def get_skill(name: str, peers: Services) -> SkillText:
    return to_body(SkillText, await peers.broker.GetSkill(pb.GetSkillRequest(name=name)))


@router.post("/v1/tools/{name:path}/call")
async def call_tool(name: str, body: CallRequest, peers: Services) -> CallResult:
    """Runs a tool with no model. A failure is 200 with `is_error`. One that needs approval needs an admin."""
    return to_body(CallResult, await peers.broker.CallTool(to_message(pb.CallToolRequest, body, name=name)))


@router.get("/v1/tool-calls")
async def list_tool_calls(
    peers: Services,
    tool: str = "",
    run_id: str = "",
    all_teams: bool = False,
    page_size: int = 50,
    page_token: str = "",
) -> CallPage:
    """The audit records, newest first. `all_teams` needs an admin."""
    wanted = {"tool": tool, "run_id": run_id, "all_teams": all_teams}
    request = to_message(pb.ListToolCallsRequest, None, page_size=page_size, page_token=page_token, **wanted)
    return to_body(CallPage, await peers.broker.ListToolCalls(request))


@router.get("/v1/prompts")
async def list_prompts(peers: Services) -> PromptList:
    """The MCP servers' prompts, which a run can start from."""
    return to_body(PromptList, await peers.broker.ListPrompts(pb.ListPromptsRequest()))


@router.post("/v1/mcp-servers/{name:path}/login")
async def start_login(name: str, body: LoginRequest, peers: Services) -> StartedLogin:
    """Begins a person's OAuth sign-in to an MCP server. It needs an admin."""
    request = to_message(pb.StartLoginRequest, body, server=name)
    return to_body(StartedLogin, await peers.broker.StartLogin(request))


@router.put("/v1/mcp-servers/{name:path}/login")
async def finish_login(name: str, body: LoginCallback, peers: Services) -> Login:
    """Finishes the sign-in that the same team began."""
    return to_body(
        Login, await peers.broker.FinishLogin(to_message(pb.FinishLoginRequest, body, server=name))
    )


@router.delete("/v1/mcp-servers/{name:path}/login")
async def logout(name: str, peers: Services) -> Logout:
    """Deletes the tokens of the sign-in, and asks for them to be revoked. It needs an admin."""
    return to_body(Logout, await peers.broker.Logout(pb.LogoutRequest(server=name)))
