"""The typed chat gives a host the bytes that stored answers are keyed by."""

from corral.common.ollama_chat import read_request, request_body
from corral.edge.compat.openai_requests import chat_request

TOOL = {"function": {"parameters": {"type": "object"}, "name": "weather", "strict": True}, "type": "function"}


def weather(call_id, arguments):
    return {"id": call_id, "type": "function", "function": {"name": "weather", "arguments": arguments}}


def test_a_request_survives_the_typed_form():
    body = {
        "messages": [
            {"role": "user", "content": "Look.", "images": ["aGk="]},
            {
                "role": "assistant",
                "content": "",
                "thinking": "Hm.",
                "tool_calls": [{"function": {"name": "weather", "arguments": {"z": 1, "a": 2}}}],
            },
            {"role": "tool", "content": "Rain", "tool_name": "weather"},
        ],
        "tools": [TOOL],
        "format": {"type": "object"},
        "options": {"temperature": 0, "num_predict": 9, "top_k": 3},
        "think": False,
        "keep_alive": "1h",
    }

    again = request_body(read_request(body))

    assert again == body
    assert list(again["tools"][0]["function"]) == ["parameters", "name", "strict"]


def test_openai_results_reach_the_model_in_the_order_of_their_calls():
    made = [weather("a", '{"city": "Oslo"}'), weather("b", '{"city": "Cairo"}')]
    results = [
        {"role": "tool", "tool_call_id": id_, "content": text} for id_, text in (("b", "35"), ("a", "2"))
    ]

    asked = chat_request({"messages": [{"role": "assistant", "tool_calls": made}, *results]})

    assert [message["content"] for message in asked.body["messages"]] == ["", "2", "35"]


def test_an_old_call_that_was_cut_off_is_carried_along():
    asked = chat_request({"messages": [{"role": "assistant", "tool_calls": [weather("a", '{"city": "Os')]}]})

    assert asked.body["messages"][0]["tool_calls"][0]["function"]["arguments"] == {"unparsed": '{"city": "Os'}
