import pytest

from corral.client import CorralError
from corral.common.config.fleet import Profile
from corral.gateway.models import Facts
from corral.gateway.ollama_format.bodies import resolve_body

PLAIN, THINKER = Facts(("completion",), context_length=16384), Facts(("completion", "thinking"))


def resolve(request, facts=PLAIN, **profile):
    return resolve_body("/api/chat", request, facts, Profile(**profile), 8192)


def test_nothing_is_left_to_the_host():
    assert resolve({"model": "m", "stream": True, "keep_alive": 5, "tools": []}) == {
        "options": {"num_ctx": 8192},
        "think": False,
        "truncate": False,
    }


def test_the_request_wins_over_the_profile_and_the_window_is_capped():
    body = resolve({"options": {"top_k": 5.0}}, num_ctx=99_999, options={"top_k": 1, "seed": 7})
    assert list(body["options"].items()) == [("num_ctx", 16384), ("seed", 7), ("top_k", 5)]


@pytest.mark.parametrize(
    ("request_", "profile", "think"),
    [
        ({}, {}, True),
        ({"options": {"num_predict": 9}}, {}, False),
        ({}, {"think": "low"}, "low"),
        ({"think": False}, {"think": True}, False),
    ],
)
def test_thinking_is_spelt_out(request_, profile, think):
    assert resolve(request_, THINKER, **profile)["think"] == think


def test_order_inside_a_format_is_kept():
    assert list(resolve({"format": {"properties": {"z": {}, "a": {}}}})["format"]["properties"]) == ["z", "a"]


@pytest.mark.parametrize(
    "request_",
    [
        {"options": {"temperature": "hot"}},
        {"options": {"stop": "x"}},
        {"format": "xml"},
        {"think": 3},
        {"messages": "x"},
    ],
)
def test_what_ollama_would_answer_with_a_500_is_refused(request_):
    with pytest.raises(CorralError, match="must be"):
        resolve(request_)


@pytest.mark.parametrize(("limit", "think"), [(1023, False), (1024, True)])
def test_a_clients_large_token_limit_leaves_thinking_on_but_changes_no_stored_key(limit, think):
    request = {"options": {"num_predict": limit}}

    assert resolve_body("/api/chat", request, THINKER, Profile(), 8192, for_client=True)["think"] is think
    assert resolve(request, THINKER)["think"] is False
