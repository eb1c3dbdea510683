"""Fuzzes salvage for a set time, then times it on large hostile inputs.

Run it from the repository's root: python -m scripts.fuzz_salvage [--seconds 60] [--seed 0]
"""

import argparse
import json
import random
import sys
import time

from jsonschema import Draft202012Validator

from corral.agent.salvage import Holdback, SalvagedCall, salvage
from tests.agent.salvage.renderers import RENDERERS, SCHEMAS, load_cases, random_call

HOSTILE = [
    *("{", "[", '"', "(", "<", "`", " ", "\n", "a", "\\", '{"', '{"a":', '{"a":1}', "{a:", "[{", "```\n"),
    *("<function=", "<function=load_file>", "<function=load_file><parameter=path>", "<parameter=x>"),
    *("<tool_call>", "</tool_call>", "<think>", '<think>{"a":"</think>', "load_file(", "load_file ", "[a(b="),
    *(
        '{"name":"list_timers","arguments":{}}',
        "Action: a\nAction Input: ",
        'call:a{b:<|"|>',
        "Plain prose. ",
    ),
]
INSIDE = [
    "",
    '{"name":"save_file","arguments":{"path":"a","content":"',
    "<function=save_file><parameter=path>",
]


def mutate(rng: random.Random, seeds: list[str]) -> str:
    text = rng.choice(seeds)
    for _ in range(rng.randint(1, 4)):
        at, other = rng.randint(0, len(text)), rng.choice(seeds)
        start = rng.randint(0, len(other))
        insert = rng.choice(["", rng.choice(HOSTILE), other[start : start + rng.randint(1, 40)], other])
        text = text[:at] + insert + text[at + rng.choice([0, 0, 1, 5, len(text)]) :]
    return text


def check_mutant(rng: random.Random, text: str) -> None:
    found = salvage(text, SCHEMAS, cut_off=rng.random() < 0.2)
    for call in found.calls:
        Draft202012Validator(SCHEMAS[call.name]).validate(call.arguments)
        json.dumps(call.arguments, allow_nan=False, ensure_ascii=False).encode()
    holdback, size = Holdback(SCHEMAS), rng.choice([1, 3, 20])
    shown = "".join(holdback.feed(text[at : at + size]) for at in range(0, len(text), size))
    assert shown + holdback.flush() == text, "streaming changed the text"
    if found.calls:
        assert salvage(shown, SCHEMAS).calls == (), "streaming showed a call"
        assert letters(found.prose).startswith(letters(shown)) or "<" in shown, (
            "streaming showed part of a call"
        )


def letters(text: str) -> str:
    return "".join(filter(str.isalnum, text))


def check_round_trip(rng: random.Random, parts: tuple[str, str, str], call: SalvagedCall) -> None:
    head, arguments, tail = parts
    assert salvage(head + arguments + tail, SCHEMAS).calls == (call,), "the call did not come back"
    cut = head + arguments[: rng.randrange(len(arguments))]
    assert salvage(cut, SCHEMAS, cut_off=True).calls == (), f"a call came of the cut text {cut!r}"


def fuzz(seconds: float, seed: int) -> int:
    rng, seeds = random.Random(seed), [case["text"] for case in load_cases("cases", "more_cases")]
    rounds = failures = 0
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        rounds += 1
        call = SalvagedCall(*random_call(rng))
        parts = RENDERERS[rng.choice(sorted(RENDERERS))](call.name, call.arguments)
        text = "".join(parts)
        try:
            check_round_trip(rng, parts, call)
            text = mutate(rng, seeds)
            check_mutant(rng, text)
        except Exception as error:
            failures += 1
            print(f"{error!r} on {text!r}")
    print(f"{rounds} rounds, each a round trip, a cut and a mutant: {failures} failures")
    return failures


def seconds_for(text: str) -> tuple[float, float]:
    started = time.process_time()
    salvage(text, SCHEMAS)
    salvaged = time.process_time()
    holdback = Holdback(SCHEMAS)
    for at in range(0, len(text), 16):
        holdback.feed(text[at : at + 16])
    return salvaged - started, time.process_time() - salvaged


def time_hostile_inputs(size: int) -> None:
    """Prints the slowest inputs. Linear time shows as a growth of about 4 from a quarter of the size."""
    rows = []
    for start in INSIDE:
        for unit in HOSTILE:
            small, large = (seconds_for(start + unit * (n // len(unit))) for n in (size // 4, size))
            rows.append((*large, sum(large) / max(sum(small), 0.01), start[:12] + unit))
    print(f"{len(rows)} inputs of {size} characters; CPU seconds for salvage and Holdback, and growth:")
    for column in range(3):
        for row in sorted(rows, key=lambda row: -row[column])[:3]:
            print(f"{row[0]:6.2f} {row[1]:6.2f} {row[2]:5.1f}x  {row[3]!r}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--size", type=int, default=1_000_000, help="of the hostile inputs; 0 skips them")
    options = parser.parse_args()
    failures = fuzz(options.seconds, options.seed)
    if options.size:
        time_hostile_inputs(options.size)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
