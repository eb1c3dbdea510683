import weakref
from contextlib import ExitStack, suppress

import pytest

from corral.api.errors import CorralError
from corral.common.body_rate import BodyRate
from corral.common.request_memory import RequestMemory, holds_answer

MIB = 1 << 20


def fill(memory, exits, team):
    """How many MiB the team is given."""
    taken = 0
    with suppress(CorralError):
        while True:
            exits.enter_context(memory.reserving(team)).resize(MIB)
            taken += 1
    return taken


def test_each_team_leaves_room_for_the_next_and_gets_its_own_back():
    memory = RequestMemory(90 * MIB)
    for _ in range(2):
        with ExitStack() as exits:
            assert [fill(memory, exits, team) for team in ("red", "blue", "green", "red")] == [60, 20, 6, 0]


def test_a_team_at_its_limit_can_still_send_a_tiny_request():
    memory = RequestMemory(90 * MIB)
    with ExitStack() as exits, memory.reserving("red") as reservation:
        fill(memory, exits, "red")
        reservation.hold_body(50, values=2)
        with pytest.raises(CorralError, match="its share") as raised:
            reservation.hold_body(5000, values=2)
    assert (raised.value.http_status, raised.value.details["retry-after"]) == (429, "1")


def test_what_ended_requests_left_in_cycles_is_freed_before_more_is_let_in():
    class Body:
        pass

    memory = RequestMemory(90 * MIB)
    with memory.reserving("red") as reservation:
        reservation.resize(30 * MIB)
        body = Body()
        body.cycle, left = body, weakref.ref(body)
        del body

    with memory.reserving("blue") as reservation:
        reservation.resize(MIB)
        assert left() is None


def test_a_buffered_answer_counts_only_while_its_request_lasts():
    memory = RequestMemory(1 << 20)
    with memory.reserving("red") as reservation:
        reservation.resize(10_000)
        holds_answer(50_000)
        holds_answer(20_000)
        assert reservation.size == 30_000
    holds_answer(50_000)

    assert reservation.size == 0


def test_a_teams_large_bodies_wait_for_each_other_and_for_nothing_else():
    rate = BodyRate()

    assert [rate.charge("red", MIB, 2, now) for now in (0, 0, 1, 10)] == [0, 2, 3, 0]
    assert [rate.charge("red", 1000, 2, 10), rate.charge("blue", MIB, 2, 10)] == [0, 0]


@pytest.mark.parametrize(("has_teams", "waits"), [(True, [0, 2]), (False, [0, 0])])
def test_the_default_teams_bodies_wait_only_where_there_are_teams(has_teams, waits):
    rate = BodyRate(lambda: has_teams)

    assert [rate.charge("default", MIB, 2, 10) for _ in range(2)] == waits
