"""The choice of host by expected time to finish, on a simulated clock."""

import random
from collections import Counter
from dataclasses import replace
from itertools import chain
from statistics import mean, median

import pytest

from corral.api.v1 import gateway_pb2 as pb
from corral.gateway.scheduling.hosts import Loaded
from corral.gateway.scheduling.performance import CallTimes, observed_slots
from corral.gateway.scheduling.tickets import BATCH, Grant, Outcome, Reason, Ticket, Want
from corral.gateway.sharing import wire
from tests.gateway.simulation import NUM_CTX, Job, Simulation, conversation

both_kinds_of_host = pytest.mark.parametrize("tells_times", [True, False])


def uneven(clients, calls, slowness=(10, 10, 1, 1), priority=1, **settings):
    simulation = Simulation(len(slowness), slowness=slowness, **{"loaded": "aaaa"} | settings)
    return simulation.run(*[(Job(seconds=0.2, priority=priority) for _ in range(calls))] * clients)


def seen_as(simulation, name, **changes):
    dispatcher = simulation.dispatcher
    dispatcher.observe(replace(dispatcher.hosts[name].seen, asked_at=0.001, **changes), 0)


@both_kinds_of_host
@pytest.mark.parametrize("loaded", ["aaaa", ""])
def test_a_few_clients_wait_for_the_fast_hosts(tells_times, loaded):
    def latency(done):
        return mean(job.ended - job.asked for job in done)

    settings = {"tells_times": tells_times, "loaded": loaded, "load": 0.5}
    done = uneven(3, 300, **settings)

    assert sum(job.host in ("h0", "h1") for job in done) <= 3
    assert latency(done) <= 1.1 * latency(uneven(3, 300, (1, 1), **settings))


@both_kinds_of_host
@pytest.mark.parametrize(("clients", "priority"), [(40, 1), (4, BATCH)])
def test_a_crowd_or_a_batch_uses_the_slow_hosts_too(tells_times, clients, priority):
    assert 550 / uneven(clients, 550, priority=priority, tells_times=tells_times)[-1].ended >= 0.95 * 11


@pytest.mark.parametrize("calls", range(110, 132, 4))
def test_the_last_calls_of_a_crowd_do_not_go_to_a_slow_host(calls):
    assert uneven(40, calls)[-1].ended <= calls / 11 + 0.5


def test_a_host_that_was_slow_is_tried_again():
    simulation = Simulation(2, loaded="aa", slowness=(10, 1))

    def repair():
        yield 10
        simulation.machines["h0"].slowness = 0.1

    done = simulation.run((Job() for _ in range(1500)), repair())

    assert Counter(job.host for job in done[:500]) == {"h0": 1, "h1": 499}
    assert {job.host for job in done[-100:]} == {"h0"}


def test_a_call_stops_waiting_for_a_fast_host_that_stays_busy():
    done = Simulation(2, loaded="aa", slowness=(5, 1)).run(
        [Job(), Job(), Job(), Job(seconds=500)], [10, Job()]
    )

    assert (done[3].host, done[3].waited) == ("h0", pytest.approx(4, abs=0.5))


@pytest.mark.parametrize(("opening", "host"), [(20, "h1"), (20_000, "h0")])
def test_a_conversation_leaves_its_cache_only_when_a_faster_host_makes_up_for_it(opening, host):
    simulation = Simulation(2, loaded="aa", slowness=(4, 1), read_per_char=0.001)
    done = simulation.run(*(conversation(name, 1, opening=opening) for name in ("one", "two")))
    (earlier,) = [job.messages for job in done if job.host == "h0"]

    done = simulation.run([Job(messages=(*earlier, ("assistant", "So."), ("user", "And?")))])

    assert done[-1].host == host


@pytest.mark.parametrize(("exact", "loads"), [(False, 1), (True, 9)])
def test_a_window_that_is_large_enough_is_used_as_it_is(exact, loads):
    simulation = Simulation(1, loaded="a")
    done = simulation.run(Job(num_ctx=size, exact_window=exact) for size in [NUM_CTX, 4 * NUM_CTX] * 5)

    assert simulation.loads == sum(job.cold for job in done) == loads


def test_a_window_that_spilled_is_given_up_for_a_smaller_one():
    simulation = Simulation(1)
    seen_as(simulation, "h0", loaded={"a": Loaded(4 * NUM_CTX, spilled=True)})

    assert [job.cold for job in simulation.run([Job(), Job()])] == [True, False]


@pytest.mark.parametrize(
    ("jobs", "loads"),
    [
        ([{"model": "a"}, {"model": "b"}] * 3, 1),
        ([{"model": "a"}, {"model": "c"}] * 3, 6),
        ([{}, {}, {"load_options": "num_batch=64"}, {"model": "b", "load_options": "num_batch=64"}, {}], 3),
    ],
)
def test_loads_are_counted_as_the_host_makes_them(jobs, loads):
    simulation = Simulation(1, same_weights={"b": "a"})
    done = simulation.run(Job(**fields) for fields in jobs)

    reported = sum(each.loads for each in simulation.dispatcher.performance("h0"))
    assert simulation.loads == sum(job.cold for job in done) == reported == loads


def test_a_load_that_was_not_foreseen_is_counted_too():
    simulation = Simulation(1, loaded="a")
    simulation.machines["h0"].loaded.clear()

    (job,) = simulation.run([Job()])

    (report,) = simulation.dispatcher.performance("h0")
    assert (job.cold, report.loads, report.load_seconds) == (False, 1, 5)


def test_a_long_prompt_avoids_a_small_fixed_window_and_a_short_one_does_not():
    simulation = Simulation(2, loaded="aa")
    seen_as(simulation, "h0", fixed_windows={"a": 1000}, priority=1)

    done = simulation.run([Job(messages=(("user", "x" * size),)) for size in (100, 9000)])

    assert [job.host for job in done] == ["h0", "h1"]


def test_a_model_that_runs_one_call_at_a_time_gets_one():
    simulation = Simulation(1, slots=4, loaded="a")
    seen_as(simulation, "h0", model_slots={"a": 1})

    assert [job.started for job in simulation.run([Job()], [Job()], [Job()])] == [0, 1, 2]


@both_kinds_of_host
def test_the_report_has_speeds_cache_hits_and_time_lost_to_loads(tells_times):
    simulation = Simulation(1, read_per_char=0.001, tells_times=tells_times)
    simulation.run([Job(), *conversation("talk", 30)])

    (report,) = simulation.dispatcher.performance("h0")
    assert (report.model, report.calls, report.follow_ups, report.cache_hits) == ("a", 31, 29, 29)
    assert (report.loads, report.load_seconds, report.observed_slots) == (1, 5, 0)
    assert report.read_tokens_per_second == pytest.approx(250, rel=0.05)
    assert report.write_tokens_per_second == pytest.approx(100)


@pytest.mark.parametrize(("runs", "slots", "observed"), [(1, 4, 1), (2, 4, 2), (4, 4, 0), (1, 1, 0)])
def test_calls_that_queue_inside_a_host_show_its_real_slots(runs, slots, observed):
    rng, calls = random.Random(0), []
    sent, free = [0.0] * slots, [0.0] * runs
    for _ in range(100):
        first_byte = max(min(sent), min(free)) + rng.uniform(0.05, 0.5)
        calls.append(CallTimes(min(sent), first_byte, first_byte + rng.uniform(1, 3)))
        sent[sent.index(min(sent))] = free[free.index(min(free))] = calls[-1].ended

    assert observed_slots(calls, slots) == observed


def test_most_turns_find_their_cache_and_the_rest_wait_no_longer_than_without():
    def first_tokens(policy):
        pause = random.Random(0).uniform
        talks = [conversation(f"talk {n}", 8, pause=lambda: pause(0, 0.2), seconds=0.1) for n in range(48)]
        done = Simulation(8, slots=2, loaded="a" * 8, read_per_char=0.00025, policy=policy).run(*talks)
        return sorted(job.first_token - job.asked for job in done)

    ours, plain = first_tokens("affinity"), first_tokens("least_inflight")

    assert median(ours) < median(plain) / 4
    assert ours[-4] <= 1.1 * plain[-4]


def test_tickets_grants_and_outcomes_reach_the_leader_whole():
    want = Want("m", 1, "team", 2, "digest", "h", frozenset("g"), True, True, "num_batch=64")
    ticket, grant = Ticket(want, (1, 2), 3, 0.5), Grant(7, "h", Reason.SPREAD, True, 8192)
    told = Outcome(True, 1, 2, "failed", (("g", "down"),), 3, 4, 0, 6, 7)

    assert wire.ticket_of(pb.SlotTicket(**wire.ticket_fields(ticket))) == ticket
    assert wire.grant_of(pb.SlotReply(**wire.reply_fields(7, grant))) == grant
    for each in (told, Outcome()):
        assert wire.outcome_of(pb.SlotEvent(release=wire.outcome_fields(each)).release) == each


def test_a_large_fleet_keeps_every_conversation_cached():
    talks = [conversation(f"talk {n}", 3, pause=5) for n in range(40)]
    done = Simulation(50, loaded="a" * 50, read_per_char=0.001).run(
        *(chain([2 * n], talk) for n, talk in enumerate(talks))
    )

    assert sum(job.reason == "conversation" for job in done) == 80


def test_a_large_fleet_finds_its_few_fast_hosts_among_the_idle_slow_ones():
    simulation = Simulation(50, loaded="a" * 50, slowness=[10] * 46)

    simulation.run(*([Job()] for _ in range(50)))
    done = simulation.run(*([Job() for _ in range(20)] for _ in range(3)))[50:]

    assert {job.host for job in done} <= {"h46", "h47", "h48", "h49"}
    assert max(job.waited for job in done) == 0
