"""Notices a call that was made before."""

from corral.agent.state.records import Call
from corral.agent.turn.state import Turn

_QUOTED_CHARS = 200


def objection_to_repeat(call: Call, turn: Turn) -> str:
    """Empty when the call is new, or when making it again may give something new."""
    done = turn.done
    same = [
        index
        for index, (made, _) in enumerate(done)
        if (made.name, made.arguments) == (call.name, call.arguments)
    ]
    if not same:
        return ""
    results = [done[index][1] for index in same]
    last = results[-1]
    if last.outcome_unknown:
        return f"{call.name} may already have run, so it is not run again. Tell the user."
    going_in_circles = len(results) > 1 and last.text == results[-2].text
    # A retry after an error; a second look; or the same tests again, after an edit.
    changed = any(not result.is_error and not turn.only_reads(made) for made, result in done[same[-1] + 1 :])
    may_differ = last.is_error or turn.only_reads(call) or changed
    if may_differ and not going_in_circles:
        return ""
    return (
        f"You already called {call.name} with these arguments, and got: {last.text[:_QUOTED_CHARS]}\n"
        "Do not call it again. Take the next step, or answer."
    )
