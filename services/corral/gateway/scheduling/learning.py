"""Learns from an answered call: the host's speed, its loads and its cache."""

from typing import NamedTuple

from corral.gateway.scheduling.estimates import Estimates
from corral.gateway.scheduling.performance import CallTimes, Performance, sample_of
from corral.gateway.scheduling.speeds import Work
from corral.gateway.scheduling.tickets import Outcome

_SHORTEST_RELOAD_SECONDS = 0.5  # Ollama reports up to a few tenths for a model that is loaded


class Started(NamedTuple):
    """What the scheduler believed as it granted a call."""

    at: float
    cold: bool
    loading: bool
    """The call had to wait for a load: its own, or one under way."""
    prompt_chars: int
    previous_chars: int
    """Of its conversation's last prompt."""
    cached: bool
    """The host still had that prompt."""
    follows_up: bool


def learn(
    model: Estimates, host: Performance, started: Started, outcome: Outcome, now: float, host_count: int
) -> bool:
    """Returns whether the host loaded the model unexpectedly, as after `keep_alive` or another's call."""
    seconds, chars = now - started.at, started.prompt_chars
    prompt_tokens = outcome.prompt_tokens or model.tokens(chars)
    reusable = prompt_tokens * min(started.previous_chars / chars, 1) if chars else 0
    cached = reusable * started.cached if outcome.cached_tokens is None else outcome.cached_tokens
    work = Work(max(prompt_tokens - cached, 0), max(outcome.output_tokens, 1))
    told = outcome.load_seconds
    reloaded = not started.loading and (told or 0) > max(_SHORTEST_RELOAD_SECONDS, model.load_seconds / 2)
    loading = 0.0
    if started.loading or reloaded:
        reading = outcome.read_seconds or work.read * model.speed.reading.per_token
        loading = max(outcome.first_byte_seconds - reading, 0) if told is None else told
    if started.cold or reloaded:
        model.learn_load(loading)
        host.count_load(loading)
    model.learn_prompt(chars, prompt_tokens)
    if outcome.output_tokens or prompt_tokens:  # a warm-up does no work
        model.learn_call(host, sample_of(outcome, work, seconds, loading), host_count)
    host.calls += 1
    host.busy_seconds += seconds
    host.follow_ups += started.follows_up
    host.cache_hits += started.follows_up and cached > reusable / 2
    if not (started.loading or reloaded):
        host.recent_calls.append(CallTimes(started.at, started.at + outcome.first_byte_seconds, now))
    return reloaded
