"""The bodies of /v1/calls."""

from datetime import datetime
from typing import Literal

from corral.api.rest.base import FailedAttempt, Reply, Request, Usage

Outcome = Literal["ok", "stored", "refused", "failed", "cancelled"]


class CallFilter(Request):
    """A record must match all that is given."""

    team: str = ""
    request_id: str = ""
    key_id: str = ""
    user: str = ""
    agent: str = ""
    run_id: str = ""
    batch: str = ""
    alias: str = ""
    model: str = ""
    host: str = ""
    """The last host that was tried."""
    outcome: Outcome | None = None
    since: datetime | None = None
    """Started at or after this. In UTC, unless it has an offset."""
    until: datetime | None = None
    """Started before this."""
    page_size: int = 50
    page_token: str = ""


class FailedHost(FailedAttempt):
    host_reason: str
    """Why it was chosen."""
    model: str
    seconds: float


class Call(Usage):
    """One model call, or one request that ended before it made any."""

    id: str
    """The `X-Request-Id` of its request. A run's calls all have that of the request which started the run."""
    started_at: datetime
    team: str
    """Empty when the request had no valid key."""
    key_id: str = ""
    user: str = ""
    route: str = ""
    """An HTTP path, a gRPC method, `schedule` or `batch`."""
    agent: str = ""
    run_id: str = ""
    batch: str = ""
    alias: str = ""
    model: str = ""
    host: str = ""
    """The last that was tried."""
    host_reason: str = ""
    failed_attempts: list[FailedHost] = []
    wait_seconds: float = 0
    """For slots, over all its tries."""
    first_token_seconds: float = 0
    """From its arrival. 0 if no token came."""
    seconds: float = 0
    load_seconds: float = 0
    cached_tokens: int = 0
    """They are among the `prompt_tokens`."""
    outcome: str
    """`ok`, `stored`, `refused`, `failed` or `cancelled`."""
    status: int
    """The HTTP status that its ending stands for."""
    reason: str = ""
    """A finer word: the host's, such as `stop` or `length`, or the error's, such as `rate_limit`."""
    error: str = ""
    """Empty where the message could quote the prompt or the answer."""
    repeats: int = 0
    """In a flood of refusals: how many more this record stands for."""


class CallPage(Reply):
    calls: list[Call]
    next_page_token: str = ""


class HostInterval(Usage):
    """The calls that started in one interval, and ended on one host. Times and tokens are their sums."""

    start: datetime
    host: str
    """Empty for those that reached none."""
    calls: int
    failed: int
    """Those of them that failed or were refused."""
    wait_seconds: float


class Activity(Reply):
    start: datetime
    """Of the first interval."""
    intervals: list[HostInterval]
    """Oldest first. One with no calls is left out."""


class ExplainedCall(Call):
    prompt: str = ""
    """Ollama's request, as text. Only for the team itself, and only if the config keeps its prompts."""
    answer: str = ""


class CallReport(ExplainedCall):
    earlier: list[ExplainedCall] = []
    """Up to 50 of the request's other calls, newest first."""
