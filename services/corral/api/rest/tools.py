"""The bodies of tools, their audit records, skills and prompts."""

from datetime import datetime
from typing import Any

from corral.api.rest.base import Reply, Request, examples


class Tool(Reply):
    name: str
    description: str
    parameters: dict[str, Any]
    input_schema: dict[str, Any]
    tags: list[str]
    source: str
    read_only: bool
    idempotent: bool
    needs_approval: bool


class ToolList(Reply):
    tools: list[Tool]


class CallRequest(Request):
    model_config = examples({"arguments": {"expression": "17 * 23"}})

    arguments: dict[str, Any] = {}


class CallResult(Reply):
    text: str
    is_error: bool
    outcome_unknown: bool = False
    """The call may have taken effect, though it gave no result."""
    images: list[str]
    """Base64."""
    sources: list[str]


class CallRecord(Reply):
    at: datetime
    team: str
    run_id: str
    """Empty for a direct call."""
    tool: str
    arguments: dict[str, Any]
    """Clipped beyond 4,000 characters, and empty once its run is deleted."""
    outcome: str
    """`ok`, `error`, `timeout`, `cancelled` or `refused`; `unknown` while it runs, or if its end was lost."""
    seconds: float


class CallPage(Reply):
    calls: list[CallRecord]
    next_page_token: str


class LoginRequest(Request):
    model_config = examples({"port": 7777})

    port: int
    """Where on 127.0.0.1 the browser comes back, unless the server's `oauth.redirect_uri` says."""


class StartedLogin(Reply):
    url: str
    """For the person's browser."""


class LoginCallback(Request):
    model_config = examples({"callback_url": "http://127.0.0.1:7777/callback?code=abc&state=xyz"})

    callback_url: str
    """The address that the browser was sent back to, with its query."""


class Login(Reply):
    scopes: list[str]


class Logout(Reply):
    revoked: bool
    """Whether the authorization server confirmed it. The tokens are deleted in any case."""


class Skill(Reply):
    name: str
    description: str
    warnings: list[str]


class UnusableSkill(Reply):
    path: str
    reason: str


class SkillList(Reply):
    skills: list[Skill]
    unusable: list[UnusableSkill]


class SkillText(Reply):
    name: str
    description: str
    body: str
    files: list[str]


class PromptArgument(Reply):
    name: str
    description: str
    required: bool


class Prompt(Reply):
    name: str
    description: str
    arguments: list[PromptArgument]


class PromptList(Reply):
    prompts: list[Prompt]
