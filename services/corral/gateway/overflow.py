"""What becomes of a call that did not fit a host's window."""

from collections.abc import Callable, Collection

from corral.gateway.calls import ModelCall
from corral.gateway.hosts import Host
from corral.gateway.models import Facts
from corral.gateway.ollama_format.bodies import EMBED
from corral.gateway.scheduling.tickets import Want


def window_on(facts: Facts, num_ctx: int) -> int:
    """That which a call gets if it asks for `num_ctx`. 0 if the host does not tell."""
    return num_ctx if facts.fixed_window is None else facts.fixed_window


def make_room(
    call: ModelCall, window: int, hosts: Collection[Host], is_servable: Callable[[Want], bool]
) -> bool:
    """Sets the call up for a larger window than `window`, or else to be cut. False if neither can be."""
    if call.truncated or not call.windows:
        return False
    model = call.pin.key
    too_small = [
        host.name
        for host in hosts
        if model in host.facts and window_on(host.facts[model], call.windows[-1]) <= window
    ]
    if is_servable(call.ticket_without(*too_small).want):
        num_ctx = next((each for each in call.windows if each > window), call.windows[-1])
        want = call.ticket.want._replace(num_ctx=max(num_ctx, call.ticket.want.num_ctx))
        call.ticket, call.unfit = call.ticket._replace(want=want), call.unfit.union(too_small)
        return True
    call.truncated = call.may_truncate
    return call.truncated


def remedy(call: ModelCall, facts: Facts, window: int) -> str:
    """What an admin could do to have such a call served, if anything."""
    if window >= facts.context_length > 0:
        return ""
    if facts.fixed_window is not None:
        return "start the host with a larger window"
    setting = "max_num_ctx" if call.windows and call.path != EMBED else "num_ctx"
    return f"raise `{setting}` in the model's profile"
