"""What `corral doctor` makes of the figures that the scheduler has learnt."""

from collections.abc import Iterator

from corral.api.rest.fleet import Host, ModelPerformance
from corral.cli.diagnosis import Finding

_MANY_LOADS, _LOADING_SHARE = 3, 0.2
_MANY_FOLLOW_UPS, _LEAST_HIT_SHARE = 20, 0.5
_MANY_CALLS, _SLOW_SHARE = 3, 1 / 3
_PARALLEL_SETTINGS = {
    "ollama": "OLLAMA_NUM_PARALLEL",
    "llama.cpp": "`--parallel`",
    "vllm": "`--max-num-seqs`",
}


def about_performance(hosts: list[Host]) -> Iterator[Finding]:
    fastest: dict[str, tuple[float, str]] = {}
    for host in hosts:
        for each in host.performance:
            fastest[each.model] = max(
                fastest.get(each.model, (0, "")), (each.write_tokens_per_second, host.name)
            )
    for host in hosts:
        for each in host.performance:
            for text in _advice(host, each, *fastest[each.model]):
                yield Finding("warning", f"host {host.name}", text)


def _advice(host: Host, seen: ModelPerformance, best_speed: float, best_host: str) -> Iterator[str]:
    model, parallel = seen.model, _PARALLEL_SETTINGS.get(host.engine, "the calls that it runs at once")
    if seen.observed_slots:
        yield (
            f"it has {host.slots} slots, but answers only {seen.observed_slots} of {model}'s calls at once; "
            f"set `slots: {seen.observed_slots}`, or raise {parallel}."
        )
    if seen.loads >= _MANY_LOADS and seen.load_seconds > _LOADING_SHARE * seen.busy_seconds:
        shares_memory = any(other.loads >= _MANY_LOADS for other in host.performance if other is not seen)
        remedy = (
            "pin it to hosts of its own with `hosts[].models`"
            if shares_memory
            else "keep it loaded with `keep_alive: -1` in its profile, and give it one `num_ctx`"
        )
        yield f"it loaded {model} {seen.loads} times, which took {seen.load_seconds:.0f} s; {remedy}."
    if seen.follow_ups >= _MANY_FOLLOW_UPS and seen.cache_hits < _LEAST_HIT_SHARE * seen.follow_ups:
        yield (
            f"only {seen.cache_hits / seen.follow_ups:.0%} of {model}'s follow-up calls were cached, as "
            f"there are more conversations than slots; raise {parallel} and `slots`, or add a host."
        )
    if seen.calls >= _MANY_CALLS and 0 < seen.write_tokens_per_second < _SLOW_SHARE * best_speed:
        yield (
            f"it writes {model} at {seen.write_tokens_per_second:.0f} tokens/s, and {best_host} at "
            f"{best_speed:.0f}; check that the model fits its GPU, or leave it out of this host's `models`."
        )
