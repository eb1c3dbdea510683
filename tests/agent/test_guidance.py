"""A guided task, with a scripted model and scripted tools."""

import json
from dataclasses import dataclass, replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corral.agent.state.conversation import FinalAnswer, ToolExchange, UserInput
from corral.agent.state.records import Call, ModelReply, ModelTraits, Result, Tool
from corral.agent.turn.guided import Guidance
from corral.agent.turn.judging import judge
from corral.agent.turn.state import Turn
from corral.api.chat import Message, ModelResponse
from corral.common.config.agent import AgentConfig
from tests.fakes.mcp_server import calls_in, mcp_server
from tests.fakes.ollama import Model, says


def tool(name, description, read_only=True, /, **types):
    """A parameter that ends in `_` is optional."""
    schema = {
        "type": "object",
        "properties": {key.rstrip("_"): {"type": kind} for key, kind in types.items()},
        "required": [key for key in types if not key.endswith("_")],
    }
    return Tool(name=name, description=description, parameters=schema, read_only=read_only, source="mcp:shop")


def unmarked(tools):
    return tuple(each.model_copy(update={"read_only": False}) for each in tools)


ORDERS = (
    tool("find_order", "Find an order's id.", customer="string"),
    tool("get_order", "Get an order's state and driver.", order_id="string"),
    tool("get_driver", "Get a driver's phone.", driver_id="string"),
    tool("cancel_order", "Cancel an order.", False, order_id="string"),
    tool("transfer", "Transfer money.", False, amount="number", account_id="string", fee_="number"),
)
RESULTS = {
    "find_order": '{"order_id": "A-1042"}',
    "get_order": '{"state": "shipped", "driver_id": "D-38"}',
    "get_driver": lambda driver_id: (
        '{"phone": "555-0143"}' if driver_id == "D-38" else f"Error: no {driver_id}"
    ),
    "cancel_order": '{"ok": true}',
    "transfer": '{"ok": true}',
}


@dataclass
class Played:
    calls: list
    ending: ModelReply
    asks: list

    def asked(self, purpose):
        return [ask.chat for ask in self.asks if ask.purpose == purpose]


def play(request, tools=ORDERS, results=RESULTS, turn=(), sure=(), **replies):
    """A reply is a text, a list of texts in turn, or a function of the chat. Others take the first choice.

    `sure` gives the model's confidence by a question's purpose.
    """
    model = ModelTraits(name="tiny", num_ctx=4096, guided=True)
    fields = {"config": AgentConfig(), "rounds": (), "tools": tools, "offered": tools} | dict(turn)
    fields["rounds"] += (UserInput((9, 0), request),)
    turn, asks = Turn(model=model, system="", **fields), []
    replies = {
        "scope": "app",
        "choice": "none",
        "tool_kind": "POST",
        "outcome": "ok",
        "finding": "details",
        "answer": "Done.",
    } | replies
    for _ in range(120):
        step = Guidance().next_step(turn)
        if not isinstance(step, ModelReply):
            asks.append(step)
            response = ModelResponse(Message.of("assistant", reply_to(step, replies)))
            confidence = {"confidence": dict(sure).get(step.purpose, 0)}
            reply = judge(turn, step, response).model_copy(update=confidence)
            turn = replace(turn, short_answers=(*turn.short_answers, reply))
        elif step.calls:
            call = step.calls[0].model_copy(update={"id": str(len(turn.done))})
            given = results[call.name]
            given = given(**call.arguments) if callable(given) else given
            marks = given if isinstance(given, dict) else {"text": given}
            pair = (call, Result(call_id=call.id, name=call.name, **marks))
            exchange = ToolExchange((9, len(turn.done) + 1), "", (pair,))
            turn = replace(turn, done=(*turn.done, pair), rounds=(*turn.rounds, exchange))
        else:
            return Played([(call.name, call.arguments) for call, _ in turn.done], step, asks)
    raise AssertionError("The task does not end.")


def reply_to(ask, replies):
    reply = replies.get(ask.purpose)
    if isinstance(reply, list):
        reply = reply.pop(0) if len(reply) > 1 else reply[0]
    if callable(reply):
        reply = reply(ask.chat)
    if reply is None:
        schema = ask.chat.output or {"enum": ["none"]}
        properties = schema.get("properties", {}).items()
        reply = schema["enum"][0] if "enum" in schema else {k: v.get("enum", ["x"])[0] for k, v in properties}
    return reply if isinstance(reply, str) else json.dumps(reply)


@pytest.mark.parametrize(("written", "amount"), [("1,250", 1250), ("two hundred", 200), ("1.250,50", 1250.5)])
def test_an_amount_is_written_freely_and_an_identifier_is_bound(written, amount):
    arguments = {"amount": amount, "account_id": "B-7"}

    played = play(
        f"Transfer {written} dollars to account B-7.", access="write", plan="transfer", arguments=arguments
    )

    properties = played.asked("arguments")[0].output["properties"]
    assert (properties["amount"], "B-7" in properties["account_id"]["enum"]) == ({"type": "number"}, True)
    assert (played.calls, played.ending.warnings) == ([("transfer", arguments)], ())


def test_an_amount_that_was_cut_is_never_sent():
    cut, whole = ({"amount": amount, "account_id": "B-7"} for amount in (250, 1250))

    def transfers(*written):
        request = "Transfer 1,250 dollars to account B-7."
        played = play(request, ORDERS[4:], access="write", plan="transfer", arguments=list(written))
        return played.calls, bool(played.ending.warnings)

    assert transfers(cut, whole) == ([("transfer", whole)], False)
    assert transfers(cut) == ([], True)


@pytest.mark.parametrize(("ending", "kept"), [("", {}), (" with a fee of 3", {"fee": 3})])
def test_an_optional_argument_stays_only_if_the_request_states_it(ending, kept):
    arguments = {"amount": 20, "account_id": "B-7"}

    played = play(
        f"Send 20 to B-7{ending}.", access="write", plan="transfer", arguments=arguments | {"fee": 3}
    )

    assert played.calls == [("transfer", arguments | kept)]


@pytest.mark.parametrize("text", ["Order A-1042: is it cancelled?", "Do not cancel order A-1042."])
def test_writing_tools_are_withheld_until_the_model_says_that_a_change_is_wanted(text):
    played = play(text, access="read", plan="get_order", answer="It is shipped.")

    menu = played.asked("plan")[0].messages[-1].text
    assert ("get_order" in menu, "cancel_order" in menu) == (True, False)
    assert ([name for name, _ in played.calls], played.ending.text) == (
        ["get_order", "get_driver"],
        "It is shipped.",
    )


@pytest.mark.parametrize("text", ["Storniere die Bestellung A-1042.", "取消订单A-1042"])
def test_a_request_in_another_language_reaches_its_tool(text):
    played = play(text, access="write", plan="cancel_order")

    assert played.calls == [("cancel_order", {"order_id": "A-1042"})]


def method_of(chat):
    return "GET" if chat.messages[-1].text.startswith(("get", "find")) else "DELETE"


def test_a_question_never_reaches_an_unmarked_tool_that_changes_something():
    tools = unmarked(
        [tool("terminate_vm", "Terminate a VM.", vm_id="string"), tool("get_vm", "", vm_id="string")]
    )
    results = {"get_vm": "Error: the API is away"}

    played = play(
        "What is the state of vm-12?",
        tools,
        results,
        access="read",
        plan="terminate_vm",
        tool_kind=method_of,
    )

    assert played.calls == [("get_vm", {"vm_id": "vm-12"})]
    assert played.ending.warnings == ("I found nothing. get_vm said: Error: the API is away.",)


@pytest.mark.parametrize(
    ("result", "answer"),
    [
        ("Error rate: 0.2%", "It is 0.2%."),
        ("Failed jobs: 0", "0 jobs failed."),
        ("No open incidents.", "There are no open incidents."),
        ("[]", "There are none."),
    ],
)
def test_a_result_that_only_sounds_like_a_failure_is_an_answer(result, answer):
    tools, results = (tool("status", "Say how things are."),), {"status": result}

    played = play("How are things?", tools, results, access="read", plan="status", answer=answer)

    assert (played.calls, played.ending.text, played.ending.warnings) == ([("status", {})], answer, ())


def test_a_chain_is_followed_with_no_invented_identifier():
    played = play(
        "What is the phone of the driver of Nadia Ferrow's order?",
        access="read",
        plan="get_driver",
        arguments={"customer": "Nadia Ferrow"},
        answer="It is 555-0143.",
    )

    assert played.calls == [
        ("get_driver", {"driver_id": "Nadia Ferrow"}),
        ("find_order", {"customer": "Nadia Ferrow"}),
        ("get_order", {"order_id": "A-1042"}),
        ("get_driver", {"driver_id": "D-38"}),
    ]
    assert (played.ending.text, played.ending.warnings) == ("It is 555-0143.", ())


@pytest.mark.parametrize(("text", "called"), [("Time in Tokyo?", "now"), ("Noon here, in Tokyo?", "convert")])
def test_a_look_up_is_not_made_with_a_time_that_nobody_gave(text, called):
    tools = (tool("now", "Get the time."), tool("convert", "Convert a time.", time="string"))
    results = dict.fromkeys(("now", "convert"), "It is 20:00 in Tokyo.")

    played = play(
        text,
        tools,
        results,
        access="read",
        plan="convert",
        arguments={"time": "12:00"},
        answer="20:00",
    )

    assert [name for name, _ in played.calls] == [called]


@pytest.mark.parametrize("named", ["now", "convert"])
def test_a_result_is_not_taken_on_to_a_tool_whose_other_arguments_nobody_gave(named):
    tools = (
        tool("now", "Get the time.", zone="string"),
        tool("convert", "Convert a time.", source_zone="string", time="string", target_zone="string"),
    )
    given = {"zone": "Asia/Tokyo"}
    made_up = {"source_zone": "Asia/Tokyo", "time": "14:17", "target_zone": "UTC"}

    played = play(
        "What time is it in Tokyo?",
        tools,
        {"now": '{"zone": "Asia/Tokyo", "time": "16:17", "day": "Monday"}'},
        access="read",
        plan=named,
        arguments=lambda chat: made_up if "time" in chat.output["properties"] else given,
        answer="16:17",
    )

    assert (played.calls, played.ending.text) == ([("now", given)], "16:17")


def test_a_failed_look_up_leaves_the_prompt():
    played = play(
        "Phone of the driver of A-1042?",
        access="read",
        plan="get_driver",
        look_up="get_order",
        answer="555-0143",
    )

    assert [name for name, _ in played.calls] == ["get_driver", "get_order", "get_driver"]
    assert "Error" not in played.asked("answer")[0].messages[-1].text


@pytest.mark.parametrize(
    ("error", "second"), [("A-1042 is now A-2000.", "A-2000"), ("The register timed out.", "A-1042")]
)
def test_an_error_is_the_correction(error, second):
    results = iter([{"text": error, "is_error": True}, RESULTS["get_order"]])

    played = play(
        "What state is A-1042 in?",
        ORDERS[1:2],
        {"get_order": lambda order_id: next(results)},
        access="read",
        plan="get_order",
        answer="shipped",
    )

    assert [arguments["order_id"] for _, arguments in played.calls] == ["A-1042", second]


def test_a_change_looks_up_the_identifier_that_it_needs():
    played = play(
        "Cancel Nadia's order.", access="write", plan="cancel_order", arguments={"customer": "Nadia"}
    )

    assert played.calls == [("find_order", {"customer": "Nadia"}), ("cancel_order", {"order_id": "A-1042"})]


@pytest.mark.parametrize("error", ["Error 409: it has left", "Das geht leider nicht."])
def test_a_failed_change_says_so_and_is_followed_by_no_other_or_by_its_errors_code(error):
    played = play(
        "Cancel A-1042.",
        (ORDERS[3], ORDERS[4]),
        {"cancel_order": error},
        access="write",
        plan="cancel_order",
        outcome="error",
        arguments={"order_id": "409"},
    )

    assert played.calls == [("cancel_order", {"order_id": "A-1042"})]
    assert played.ending.warnings == (played.ending.text,)
    assert played.ending.text.startswith(f"I could not do that. cancel_order said: {error}")


def test_a_failed_change_is_not_tried_on_another_record():
    played = play(
        "Send 20 to B-7, not to B-8.",
        results=RESULTS | {"transfer": "Error: frozen"},
        access="write",
        plan="transfer",
        arguments=[{"amount": 20, "account_id": "B-7"}, {"amount": 20, "account_id": "B-8"}],
    )

    assert [each["account_id"] for name, each in played.calls if name == "transfer"] == ["B-7"]


@pytest.mark.parametrize(("about", "cancelled"), [("ferns", ["7"]), ("yachts", [])])
def test_a_listed_record_is_changed_only_if_it_has_to_do_with_the_request(about, cancelled):
    tools = (tool("list_orders", "List the orders."), ORDERS[3])
    results = RESULTS | {"list_orders": '[{"id": "7", "item": "ferns"}, {"id": "8", "item": "soil"}]'}

    played = play(f"Cancel the order of {about}.", tools, results, access="write", plan="cancel_order")

    assert [each["order_id"] for name, each in played.calls if name == "cancel_order"] == cancelled
    assert bool(played.ending.warnings) is not bool(cancelled)


def test_a_bare_number_is_not_taken_for_an_identifier_without_the_model():
    played = play("Cancel my order, I have waited 3 days.", ORDERS[3:4], access="write", plan="cancel_order")

    assert (played.calls, len(played.asked("arguments"))) == ([], 1)


@pytest.mark.parametrize("named", ["none", "print_order"])
def test_a_job_that_no_tool_can_do_is_declined(named):
    played = play("Print order A-1042.", access="write", plan=named)

    assert (played.calls, played.ending.warnings) == (
        [],
        ("I cannot do that with my tools, and nothing was changed.",),
    )


def test_a_value_that_is_in_no_result_is_not_passed_on():
    played = play("How heavy is A-1042?", ORDERS[1:2], access="read", plan="get_order", answer="6.4 kg")

    assert played.ending.text == "I could not find that out: no result says 6.4."
    assert played.ending.warnings == (played.ending.text,)


NOT_SURE = "I was not sure that you want me to call cancel_order, so nothing was changed."
NOT_CHANGED = "I took this for a question, and changed nothing."


@pytest.mark.parametrize(
    ("access", "named", "sure", "called", "text", "warnings"),
    [
        ("write", "cancel_order", (0.9, 0.4), ["cancel_order"], "shipped", ()),
        ("write", "cancel_order", (0.5, 0.9), ["cancel_order"], "shipped", ()),
        ("write", "cancel_order", (0.5, 0.4), [], NOT_SURE, (NOT_SURE,)),
        ("write", "get_order", (0.5, 0.4), ["get_order"], "shipped", ()),
        ("read", "get_order", (0.5, 0.4), ["get_order"], "shipped", ()),
        ("read", "cancel_order", (0.5, 0.9), ["get_order"], f"shipped\n\n{NOT_CHANGED}", (NOT_CHANGED,)),
    ],
)
def test_a_guess_changes_nothing_and_a_change_that_may_have_been_wanted_is_named(
    access, named, sure, called, text, warnings
):
    played = play(
        "Order A-1042, please.",
        [ORDERS[1], ORDERS[3]],
        sure={"access": sure[0], "plan": sure[1]},
        access=access,
        plan=[named, "get_order"],
        scope="app",
        answer="shipped",
    )

    assert [name for name, _ in played.calls] == called
    assert (played.ending.text, played.ending.warnings) == (text, warnings)


@pytest.mark.parametrize("access", ["read", "write"])
def test_an_unsure_model_still_greets_without_a_warning(access):
    sure = {"access": 0.4, "plan": 0.1}

    played = play(
        "hello!", sure=sure, access=access, plan=["transfer", "none"], scope="general", answer="Hi."
    )

    assert (played.calls, played.ending.text, played.ending.warnings) == ([], "Hi.", ())


def test_a_write_that_counts_no_change_is_not_said_to_be_done():
    results = {"cancel_order": '{"updated": 0}'}

    played = play("Cancel order A-1042.", results=results, access="write", plan="cancel_order")

    statement = "cancel_order may have changed nothing: it says that `updated` is 0."
    assert (played.ending.text, played.ending.warnings) == (statement, (statement,))


@pytest.mark.parametrize(("text", "access"), [("Hello!", "read"), ("Write a poem.", "write")])
def test_conversation_needs_no_tool_and_gets_no_warning(text, access):
    played = play(text, access=access, plan="none", scope="general", answer="Hi.")

    assert (played.calls, played.ending.text, played.ending.warnings) == ([], "Hi.", ())


def test_what_the_session_holds_needs_no_tool():
    session = {"rounds": (UserInput((0, 0), "My locker is K-77."), FinalAnswer((0, 1), "Noted."))}

    played = play("Which is my locker?", ORDERS[3:], turn=session, access="read", answer="It is K-77.")

    assert (played.ending.text, played.ending.warnings) == ("It is K-77.", ())


@pytest.mark.parametrize(("written", "sent"), [("/home/user/notes/a.md", ["notes/a.md"]), ("report.doc", [])])
def test_a_file_to_write_is_never_made_up(written, sent):
    tools = (tool("write_file", "Write a file.", False, path="string", content="string"),)
    arguments = {"path": written, "content": "Hello"}

    played = play(
        "Put Hello in notes/a.md",
        tools,
        {"write_file": "{}"},
        access="write",
        plan="write_file",
        arguments=arguments,
    )

    assert [each["path"] for _, each in played.calls] == sent


def test_the_skill_that_the_model_names_is_loaded_and_followed():
    loader = tool("load_skill", "Load a skill.", name="string").model_copy(update={"keep_results": True})
    skills = {"skills": (("haiku", "Writes a short poem."), ("minutes", "Writes up a meeting."))}
    results = {"load_skill": {"text": "Use three lines.", "keep": True}}

    played = play("Write a poem.", (loader,), results, skills, plan="haiku")

    assert played.calls == [("load_skill", {"name": "haiku"})]
    assert "Use three lines." in played.asked("answer")[0].messages[-1].text


def test_among_many_tools_a_code_is_tried_on_each_look_up_and_on_no_other():
    tools = [tool(f"get_{n}", "Get a record.", record_id="string") for n in range(8)]
    tools.insert(3, tool("poke", "Get a record.", False, record_id="string"))
    results = {each.name: "Error: QX-41 is unknown" for each in tools} | {"get_7": "colour: Green"}
    crowd = {"config": AgentConfig(max_tools=4)}

    played = play(
        "What colour is QX-41?",
        tuple(tools),
        results,
        crowd,
        access="read",
        plan="get_0",
        answer="Green",
    )

    assert [name for name, _ in played.calls] == [f"get_{n}" for n in range(8)]
    assert (played.ending.text, played.ending.warnings) == ("Green", ())


MOORINGS = (
    tool("find_boat", "Look up a boat.", name="string"),
    tool("berth_info", "Show a berth.", berth="string"),
    tool("rigger_details", "A firm's phone.", company="string"),
)


def moorings(missing, boat):
    return {
        "find_boat": lambda name: boat if name == "Little Auk" else missing.format(name),
        "berth_info": lambda berth: "Depth: 2.9 m" if berth == "B27" else missing.format(berth),
        "rigger_details": lambda company: (
            "Phone: 555-0131" if company == "Tregarth" else missing.format(company)
        ),
    }


@pytest.mark.parametrize(
    "boat",
    [
        '{"berth": "B27", "rigger": "Tregarth"}',
        "Little Auk, a sloop\nBerth: B27\nRigger: Tregarth",
        "berth=B27 rigger=Tregarth",
        "| berth | rigger |\n|---|---|\n| B27 | Tregarth |",
        "berth,rigger\nB27,Tregarth",
        "**Berth:** B27\n**Rigger:** Tregarth",
        "<boat><berth>B27</berth><rigger>Tregarth</rigger></boat>",
    ],
)
@pytest.mark.parametrize(
    "missing", ["Nothing matches '{}'.", "There is no {}. Names are like A01.", '{{"hits": [], "total": 0}}']
)
def test_a_record_in_any_usual_form_leads_on_whichever_tool_the_model_tried_first(boat, missing):
    played = play(
        "How deep is the water under Little Auk?",
        MOORINGS,
        moorings(missing, boat),
        access="read",
        plan="berth_info",
        arguments={"berth": "Little Auk"},
        answer="2.9 m",
    )

    facts = played.asked("answer")[0].messages[-1].text
    assert [line.rpartition(": ")[2] for line in facts.splitlines()[2:4]] == ["2.9 m", "555-0131"]
    assert ("berth_info", {"berth": "A01"}) not in played.calls
    assert (played.ending.text, played.ending.warnings) == ("2.9 m", ())


@pytest.mark.parametrize(("finding", "warns"), [("details", False), ("no record", True)])
def test_bad_news_is_an_answer_and_a_failure_in_plain_text_warns(finding, warns):
    played = play(
        "What about A-1042?",
        ORDERS[1:2],
        {"get_order": "A-1042 is unpaid."},
        access="read",
        plan="get_order",
        finding=finding,
        answer="It is unpaid.",
    )

    assert bool(played.ending.warnings) is warns


def test_a_list_of_what_there_is_is_no_advice_to_take_one_of_them():
    played = play(
        "What is the phone of Kittiwake?",
        MOORINGS[2:],
        {"rigger_details": "Error: no Kittiwake. We have Tregarth, Dunmore and Voltmar."},
        access="read",
        plan="rigger_details",
        arguments={"company": "Kittiwake"},
    )

    assert (played.calls, bool(played.ending.warnings)) == (
        [("rigger_details", {"company": "Kittiwake"})],
        True,
    )


def test_a_result_for_a_guessed_amount_gives_way_to_the_record_that_the_request_names():
    tools = (tool("quote", "Price a stay.", metres="number", nights="integer"), MOORINGS[0])
    results = {"quote": lambda metres, nights: f"Pounds: {metres * nights}", "find_boat": "Metres: 7"}

    played = play(
        "What do 2 nights cost for Little Auk?",
        tools,
        results,
        access="read",
        plan="quote",
        arguments=[{"metres": 15, "nights": 2}, {"metres": 7, "nights": 2}],
        answer="14",
    )

    facts = played.asked("answer")[0].messages[-1].text
    assert ("Pounds: 14" in facts, "Pounds: 30" in facts, played.ending.warnings) == (True, False, ())


def test_a_change_reads_the_record_of_a_code_that_it_cannot_take():
    tools = (tool("get_ticket", "", number="integer"), tool("reboot", "", False, host="string"))

    played = play(
        "Restart the machine in ticket 6688.",
        tools,
        {"get_ticket": '{"host": "tundra"}', "reboot": "{}"},
        access="write",
        plan="reboot",
        arguments={"host": "ticket 6688"},
    )

    assert played.calls == [("get_ticket", {"number": 6688}), ("reboot", {"host": "tundra"})]


@pytest.mark.parametrize(("access", "asked"), [("read", ["stock", "fleet"]), ("write", ["stock"])])
def test_an_agent_gets_the_request_as_written_and_only_a_question_goes_on_to_another(access, asked):
    agents = tuple(
        tool(name, "", False, input="string").model_copy(update={"source": f"agent:{name}@1"})
        for name in ("stock", "fleet")
    )
    results = {"stock": {"text": "I found nothing.", "warnings": ("stock: nothing",)}, "fleet": "In Oslo."}

    played = play("Van 12, please.", agents, results, access=access, plan="stock")

    assert played.calls == [(name, {"input": "Van 12, please."}) for name in asked]
    assert played.ending.text == ("In Oslo." if "fleet" in asked else "I found nothing.")


@pytest.mark.parametrize(("look_up", "asked"), [(None, "fleet"), (["none", None], "rooms")])
def test_a_model_that_names_no_agent_is_asked_about_the_most_similar_first(look_up, asked):
    agents = tuple(
        tool(name, "", False, input="string").model_copy(
            update={"source": f"agent:{name}@1", "likeness": rank}
        )
        for name, rank in {"stock": 0.1, "rooms": 0.2, "fleet": 0.3}.items()
    )

    played = play("Where is van V-12?", agents, {asked: "In Oslo."}, plan="get_van", look_up=look_up)

    assert (played.calls, played.ending.text) == ([(asked, {"input": "Where is van V-12?"})], "In Oslo.")
    assert played.asked("look_up")[0].output == {"enum": ["fleet", "none"]}


@pytest.mark.parametrize(
    ("text", "items", "warns"),
    [
        ("Add A-1, A-2 and A-3.", ["A-1", "A-2", "A-3"], False),
        ("Add Ana Ruiz and Bo to the list.", ["Ana Ruiz", "Bo"], False),
        ('Add "oat milk" und "eggs"', ["oat milk", "eggs"], False),
        ("Add A-1 and not A-2.", ["A-1"], False),
        ("Add milk and eggs.", ["milk"], True),
    ],
)
def test_a_change_is_made_for_each_listed_item_or_says_which_it_left(text, items, warns):
    tools = (tool("add", "Add an item.", False, item="string"),)

    played = play(
        text, tools, {"add": "{}"}, access="write", plan="add", arguments=[{"item": each} for each in items]
    )

    assert ([each["item"] for _, each in played.calls], bool(played.ending.warnings)) == (items, warns)


def test_each_listed_identifier_is_changed_once():
    played = play("Cancel A-1042 and A-1043.", ORDERS[3:4], access="write", plan="cancel_order")

    assert [each["order_id"] for _, each in played.calls] == ["A-1042", "A-1043"]


def test_only_a_field_that_the_request_names_can_be_cleared():
    shown = tool("update", "Update a task.", False, task_id="string", due_="string", owner_="string")
    nullable = {"task_id": {"type": "string"}} | {
        name: {"type": ["string", "null"]} for name in ("due", "owner")
    }
    update = shown.model_copy(update={"input_schema": shown.parameters | {"properties": nullable}})
    arguments = {"task_id": "T-7", "due": None, "owner": None}

    played = play(
        "Clear the due date of T-7.",
        (update,),
        {"update": "{}"},
        access="write",
        plan="update",
        arguments=arguments,
    )

    allowed = played.asked("arguments")[0].output["properties"]
    assert ("null" in str(allowed["due"]), "null" in str(allowed["owner"])) == (True, False)
    assert played.calls == [("update", {"task_id": "T-7", "due": None})]


@pytest.mark.parametrize(
    ("clause", "access", "named", "calls", "ending"),
    [
        ("send 20 to B-7", "write", "transfer", ["cancel_order", "transfer"], "Done."),
        (
            "tell me the phone of D-38",
            "read",
            "get_driver",
            ["cancel_order", "get_driver"],
            "555-0143",
        ),
        (
            "ring the customer",
            "write",
            "none",
            ["cancel_order"],
            "I did only a part of that (cancel_order).",
        ),
    ],
)
def test_a_clause_that_the_plan_left_out_is_done_or_named(clause, access, named, calls, ending):
    played = play(
        f"Cancel A-1042 and then {clause}.",
        ORDERS[2:],
        access=["write", access],
        plan=["cancel_order", named],
        arguments=[
            {"order_id": "A-1042"},
            {"amount": 20, "account_id": "B-7"} if named == "transfer" else {"driver_id": "D-38"},
        ],
        answer="555-0143" if access == "read" else "Done.",
    )

    assert [name for name, _ in played.calls] == calls
    assert played.ending.text.startswith(ending)
    assert bool(played.ending.warnings) is (named == "none")


def test_a_run_that_another_version_began_repeats_nothing():
    made = (Call(id="1", name="transfer", arguments={}), Result(call_id="1", name="transfer", text="OK"))

    played = play("Cancel A-1042.", turn={"done": (made,)}, access="write", plan="cancel_order")

    assert played.calls == [("transfer", {})]
    assert played.ending.warnings == ("I stopped after calling transfer, and may not have finished.",)


WORDS = st.sampled_from(
    ["Nadia", "A-1042", "12", "Error:", '{"order_id":', '"', "[", "}", ":", "\n", "é", "1e999"]
)
TEXTS = st.lists(WORDS | st.text(max_size=4), max_size=8).map(" ".join)


@settings(max_examples=60)
@given(TEXTS, TEXTS, st.sampled_from([each.name for each in ORDERS]), st.sampled_from(["write", "read"]))
def test_an_unmarked_tool_is_called_only_when_the_model_names_it(text, result, named, access):
    results = dict.fromkeys(RESULTS, result)
    replies = {"access": access, "plan": named, "tool_kind": method_of, "look_up": "none", "choice": "none"}

    played = play(f"A-1042 {text}", unmarked(ORDERS), results, **replies, arguments=None)

    called = {name for name, _ in played.calls}
    is_read = named.startswith(("get", "find"))
    assert called <= ({named} if is_read or access == "write" else set())
    if (named, access) == ("get_order", "read"):
        assert called == {"get_order"}


@pytest.mark.parametrize(
    "text",
    ["[" * 3000, "[" * 400 + "]" * 400, "a" * 200_000, "A " * 100_000, "9" * 5000, "x: y\n" * 40_000],
    ids=range(6),
)
def test_an_odd_request_and_result_are_answered(text):
    played = play(f"A-1042 {text}", ORDERS[1:2], {"get_order": text}, access="read", plan="get_order")

    assert [name for name, _ in played.calls][:1] == ["get_order"]
    assert played.ending.text in ("Done.", "I could not find that out: the results do not say.")


@pytest.mark.parametrize(
    ("size", "capabilities", "guidance", "guided"),
    [
        ("1.7B", ("tools",), None, True),
        ("1.7B", ("tools", "thinking"), None, False),
        ("2.5B", ("tools",), None, True),
        ("9B", ("tools",), None, False),
        ("9B", ("tools",), "full", True),
        ("1.7B", ("tools",), "none", False),
    ],
)
async def test_guidance_follows_size_capabilities_and_the_profile(
    start, ollama, tmp_path, size, capabilities, guidance, guided
):
    ollama.add_model(Model("small", ("completion", *capabilities), parameter_size=size))
    servers = {"kit": mcp_server("add", log=tmp_path / "calls")}
    stack = await start(mcpServers=servers, models={"profiles": {"small": {"guidance": guidance}}})
    led = ['"read"', "add", says({"a": 2, "b": 3})]
    ollama.will_say(*(led if guided else [says({"tool": "add", "arguments": {"a": 2, "b": 3}})]), "It is 5.")

    events = [event async for event in stack.client.stream_run("Add 2 and 3.")]

    assert "".join(event.delta or "" for event in events) == events[-1].step.end.output == "It is 5."
    assert calls_in(tmp_path / "calls") == [("add", {"a": 2, "b": 3})]
    assert any("tools" in request.body for request in ollama.requests) is not guided


@pytest.mark.parametrize(("mended", "is_made"), [("city = 'Leiden'", True), ("name = 'Bram'", False)])
def test_a_mended_query_is_sent_only_if_it_keeps_the_names_of_the_request(mended, is_made):
    tools = (tool("write_query", "Change rows.", False, query="string"),)
    queries = [
        "UPDATE users SET city = 'Leiden' WHERE name = 'Bram'",
        f"UPDATE people SET {mended} WHERE name = 'Bram'",
    ]
    results = {"write_query": lambda query: "Error: use people." if "users" in query else "{}"}

    played = play(
        "Bram has moved to Leiden.",
        tools,
        results,
        access="write",
        plan="write_query",
        arguments=[{"query": each} for each in queries],
    )

    assert (len(played.calls), bool(played.ending.warnings)) == ((2, False) if is_made else (1, True))
