"""The scheduler's decisions, on a simulated clock."""

import random
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corral.gateway.scheduling import load_rules, rules
from corral.gateway.scheduling.hosts import Host, HostStatus
from corral.gateway.scheduling.tickets import Want
from corral.gateway.scheduling.waiting import place_in_queue
from tests.gateway.simulation import Job, Simulation, conversation

HOST = HostStatus("h", digests={"m": "d1"})
WANT = Want("m", 4096, "team")


@pytest.mark.parametrize(
    ("host", "want", "can"),
    [
        (HOST, WANT, True),
        (HOST, WANT._replace(digest="d1"), True),
        (HOST, WANT._replace(digest="d2"), False),
        (HOST, WANT._replace(model="other"), False),
        (HOST, WANT._replace(only_host="g"), False),
        (HOST, WANT._replace(failed_on=frozenset("h")), False),
        (HostStatus("h", takes_calls=False, digests={"m": "d1"}), WANT, False),
    ],
)
def test_which_hosts_can_serve_a_call(host, want, can):
    assert rules.can_serve(host, want) is can


def test_the_plain_rule_is_fewest_calls_then_priority_then_latency():
    best_first = [
        Host(HostStatus("a", priority=1, latency=0.5)),
        Host(HostStatus("b", latency=0.1)),
        Host(HostStatus("c", latency=0.2)),
        Host(HostStatus("d", priority=9), in_flight=1),
    ]
    shuffled = [best_first[index] for index in (2, 3, 0, 1)]
    assert sorted(shuffled, key=rules.plain_rank) == best_first


@pytest.mark.parametrize(
    ("need", "worth_it"),
    [
        (load_rules.Need(load=30, warm_slots=0, backlog=0), True),
        (load_rules.Need(load=30, warm_slots=1, backlog=2), False),
        (load_rules.Need(load=30, warm_slots=1, backlog=40), True),
        (load_rules.Need(load=30, warm_slots=1, backlog=2, regret=25, waited=6), True),
    ],
)
def test_a_load_must_cost_less_than_the_waiting(need, worth_it):
    assert load_rules.worth_loading(need) is worth_it


places = st.tuples(st.floats(0, 1e6), st.floats(0, 1e6), st.none() | st.floats(0, 1e6))


@given(places, places)
def test_a_better_priority_always_goes_first(one, other):
    assert place_in_queue(1, *one) < place_in_queue(2, *other)


def jobs(count, **fields):
    return (Job(**fields) for _ in range(count))


@settings(max_examples=40)
@given(st.integers(1, 4), st.integers(1, 3), st.integers(1, 2), st.randoms(use_true_random=False))
def test_every_call_is_served_within_the_slots(hosts, slots, fits, rng):
    def job():
        return Job(rng.choice("abc"), rng.uniform(0.1, 2), rng.choice("xy"), rng.randint(1, 3))

    clients = [[job() for _ in range(4)] for _ in range(6)]
    assert len(Simulation(hosts, slots=slots, fits=fits).run(*clients, until=2000)) == 24


@pytest.mark.parametrize("seed", range(3))
def test_mixed_models_finish_near_the_bound(seed):
    def finish(policy):
        asked = (Job(model) for model in random.Random(seed).sample("aabc" * 80, 320))
        return Simulation(4, policy=policy).run(*[asked] * 16)[-1].ended

    assert finish("affinity") <= min(1.25 * (320 / 4 + 5), finish("least_inflight") / 2)


def test_calls_for_the_loaded_model_go_first_but_no_model_starves():
    simulation = Simulation(1, loaded="a")
    done = simulation.run(*(jobs(100) for _ in range(3)), [3, Job("b")])

    (other,) = [job for job in done if job.model == "b"]
    assert 2 < other.waited <= simulation.dispatcher.config.patience_seconds
    assert simulation.loads == 2


def test_a_light_load_waits_for_the_warm_host_and_a_heavy_one_spreads():
    assert {job.host for job in Simulation(4, loaded="a", load=30).run(jobs(2), jobs(1))} == {"h0"}
    assert (
        len({job.host for job in Simulation(4, loaded="a", load=30).run(*(jobs(40) for _ in range(16)))}) == 4
    )


def test_teams_share_host_seconds_by_weight():
    clients = [jobs(1000, team=team, seconds=seconds) for team, seconds in [("big", 1), ("small", 4)] * 4]
    used = Counter()
    for job in Simulation(2, loaded="aa", weights={"big": 3}).run(*clients, until=600):
        used[job.team] += job.seconds

    assert used["big"] / used["small"] == pytest.approx(3, rel=0.1)


def test_an_interactive_call_waits_for_one_batch_call_at_most():
    done = Simulation(2, loaded="aa").run(
        *(jobs(50, priority=3) for _ in range(20)), [5.5, Job(), 2.2, Job()]
    )

    assert max(job.waited for job in done if job.priority == 1) <= 1


def test_conversations_keep_their_hosts_though_they_share_a_system_prompt():
    talks = [conversation(f"talk {n}", 6, pause=0.5) for n in range(4)]
    done = Simulation(4, loaded="aaaa", read_per_char=0.001).run(*talks)

    assert Counter(job.host for job in done) == {f"h{n}": 6 for n in range(4)}
    assert sum(job.reason == "conversation" for job in done) == 20
