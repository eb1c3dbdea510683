"""The small questions of a guided task. Their examples are from no tool set that corral is measured on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from corral.agent.state.conversation import FinalAnswer, UserInput
from corral.agent.state.records import Tool
from corral.agent.turn.answering import as_json
from corral.agent.turn.grammar import kind_of
from corral.agent.turn.questions import Examples, abridged, dialogue, greedy, label_question, question
from corral.agent.turn.result_text import as_lines, is_one_record
from corral.agent.turn.state import ModelRequest, Pair, Turn
from corral.api.chat import Chat, Image, Message

NONE = "none"
READ, WRITE = "read", "write"
SURVEY = "List what there is."
CONTENTS = "Read the text in it."
NO_RECORD = "no record"

_ROLE = "You are a helpful assistant."
_LONGEST_CALL_TOKENS = 1024
_LONGEST_NOTE = 200
_HOTEL = (
    "Tools:\nlist_rooms: List the rooms.\nget_booking: Get a booking's details.\nbook_room: Reserve a room.\n"
    "unlock_door: Open a room's door.\n\n"
)


def session_note(turn: Turn) -> str:
    """The end of the session, for a request such as "Yes, do that."."""
    before = [each.text for each in turn.earlier if isinstance(each, UserInput | FinalAnswer)][-2:]
    quoted = " / ".join(abridged(text)[-_LONGEST_NOTE:] for text in before)
    return f"(Said before: {quoted}) " if before else ""


def _message(turn: Turn) -> str:
    return session_note(turn) + abridged(turn.task.text)


def _about_the_message(purpose: str, instructions: str, examples: Examples, text: str) -> ModelRequest:
    shown = [(f"Message: {asked}", label) for asked, label in examples]
    return label_question(purpose, instructions, shown, f"Message: {text}", sorted({b for _, b in examples}))


def access(turn: Turn, clause: str = "") -> ModelRequest:
    """Asked for "information" or "action", a small model takes "Note that..." for information."""
    *listed, last = [
        ("Move my 3pm meeting to Friday.", WRITE),
        ("Do not refund it yet, I just need the amount of invoice 88.", READ),
        ("Remember that my locker is number 4.", WRITE),
        ("Zeig die offenen Tickets.", READ),
        ("Schalte das Licht aus.", WRITE),
        ("Sum up the report.", READ),
        ("The printer is fixed, close ticket 12.", WRITE),
    ]
    # Every task asks this, and an example costs half the tokens as a line that it does as a dialogue.
    lines = "".join(f"\n{message} -> {label}" for message, label in listed)
    instructions = (
        "Say whether each message needs to read data or to write data. "
        f"Whatever saves, changes or removes something is write.{lines}"
    )
    return label_question("access", instructions, [last], clause or _message(turn), [READ, WRITE])


def scope(turn: Turn) -> ModelRequest:
    examples = [
        ("Move my 3pm meeting to Friday.", "app"),
        ("How tall is Mount Fuji?", "general"),
        ("When does Petra start her shift?", "app"),
        ("Write a haiku about rain.", "general"),
        ("Good morning! Thanks for that.", "general"),
        ("Wie viele Tickets sind offen?", "app"),
    ]
    instructions = (
        "Say whether each message can be answered from general knowledge, "
        "or needs an app with the user's data."
    )
    return _about_the_message("scope", instructions, examples, abridged(turn.task.text))


def gate(turn: Turn) -> ModelRequest:
    """How sure a model is of its own short answer tells whether it knows."""
    examples = [("What is the largest ocean?", "Pacific"), ("Who manages the Tarn Annex?", "Unknown")]
    instructions = "Reply with just the answer, in one or two words."
    return question("gate", instructions, examples, abridged(turn.task.text), 7)


def subject(turn: Turn) -> ModelRequest:
    examples = [
        ("is gandalf still down?", "gandalf"),
        ("How many rooms are free?", NONE),
        ("Which floor are the spare towels on?", "spare towels"),
    ]
    instructions = "Copy the name of the thing that each message asks about."
    return question("subject", instructions, examples, abridged(turn.task.text), 8)


def _menu(entries: Sequence[tuple[str, str]], request: str) -> str:
    lines = "".join(f"{name}: {description[:_LONGEST_NOTE]}\n" for name, description in entries)
    return f"Tools:\n{lines}\nRequest: {request}\nTool:"


def plan(turn: Turn, entries: Sequence[tuple[str, str]], clause: str = "") -> ModelRequest:
    """Not bound to the names: a made-up name shows that the model wants a tool which is not there."""
    examples = [
        (f"{_HOTEL}Request: Who has booking 41?\nTool:", "get_booking"),
        ("Request: Order a taxi for my guest.\nTool:", NONE),
        ("Request: Reserviere Raum 5 und schließ ihn auf.\nTool:", "book_room, unlock_door"),
        ("Request: How tall is Mount Fuji?\nTool:", NONE),
        ("Request: Get me room 2 for Monday.\nTool:", "book_room"),
    ]
    instructions = "Name the tool that does what the request asks. If no tool does, say none."
    return question("plan", instructions, examples, _menu(entries, clause or _message(turn)), 32)


def choice(turn: Turn, tools: Sequence[Tool]) -> ModelRequest:
    examples = [
        (f"{_HOTEL}Request: Order a taxi for my guest.\nTool:", NONE),
        ("Request: Get me room 2 for Monday.\nTool:", "book_room"),
    ]
    instructions = "Name the tool that does what the request asks. If no tool does, say none."
    menu = _menu([(tool.name, tool.description) for tool in tools], _message(turn))
    return label_question("choice", instructions, examples, menu, [*(tool.name for tool in tools), NONE])


def look_up(turn: Turn, tools: Sequence[Tool], wish: str = "") -> ModelRequest:
    """With no example of `none`, the model says that only if it must. `wish` stands in for the request."""
    examples = [(f"{_HOTEL}Request: Which room has a balcony?\nTool:", "list_rooms")]
    instructions = "Name the tool that finds what the request is about."
    menu = _menu([(tool.name, tool.description) for tool in tools], wish or _message(turn))
    ask = label_question("look_up", instructions, examples, menu, [*(tool.name for tool in tools), NONE])
    return replace(ask, shared=wish in (SURVEY, CONTENTS))


def http_method(tool: Tool) -> ModelRequest:
    """Asked whether a tool reads or changes, a small model says "reads" of all. It does know HTTP."""
    examples = [
        ("book_room: Reserve a room.", "POST"),
        ("rooms: Room details.", "GET"),
        ("drop_guest: Remove a guest.", "DELETE"),
        ("log_search: Execute a search query on the logs.", "GET"),
        ("lights: Turn the lights on.", "POST"),
        ("quote: Calculate the price of a stay.", "GET"),
    ]
    text, methods = f"{tool.name}: {tool.description}", ["GET", "POST", "PUT", "PATCH", "DELETE"]
    ask = label_question("tool_kind", "Which HTTP method suits each function?", examples, text, methods)
    return replace(ask, shared=True)


def effect_on_text(tool: Tool) -> ModelRequest:
    examples = [
        ("save_menu: Save the menu's text.", "overwrites"),
        ("log_remark: Add a remark to a guest's record.", "appends"),
        ("update_notice: Update a notice.", "overwrites"),
    ]
    instructions = "Say whether each function overwrites a text or appends to it."
    text = f"{tool.name}: {tool.description}"
    return replace(
        label_question("effect", instructions, examples, text, ["appends", "overwrites"]), shared=True
    )


def edit_kind(turn: Turn) -> ModelRequest:
    examples = [
        ("Put Petra on the guest list too.", "add"),
        ("Set notice.txt to: Pool closed.", "replace"),
        ("Record in the diary that room 5 is ready.", "add"),
        ('Update the sign to read "Welcome".', "replace"),
    ]
    instructions = "Say what each message wants done with the text that is already there."
    return _about_the_message("edit_kind", instructions, examples, _message(turn))


def outcome(text: str) -> ModelRequest:
    """Asked about success or failure, a small model takes "Booking 41 is cancelled" for a failure."""
    examples = [
        ("Room 2 is empty, and its lamp is broken.", "ok"),
        ("No guest matches Petra.", "error"),
        ("Removed 1 guest.", "ok"),
        ("Room 90 is not on file. There are rooms 1 to 12.", "error"),
        ("Petra Lund left on Friday, and has not paid.", "ok"),
        ("Raum 5 ist schon belegt.", "error"),
        ("Booking 41 is cancelled.", "ok"),
    ]
    return _about_the_message("outcome", "Say whether each message is an error message.", examples, text)


def finding(text: str) -> ModelRequest:
    """Bad news, such as "The lamp is broken", is still a finding."""
    examples = [
        ("The lamp in room 2 is broken.", "details"),
        ("No guest matches Petra.", NO_RECORD),
        ("Petra Lund has left, and has not paid.", "details"),
        ("Sorry, I do not know room 90.", NO_RECORD),
        ("Booking 41 | cancelled", "details"),
        ("Unknown guest: Weber", NO_RECORD),
    ]
    instructions = (
        "A database was asked about something. "
        "Say whether its message gives details, or says that it has no record of it."
    )
    return _about_the_message("finding", instructions, examples, text)


def arguments(
    turn: Turn, tool: Tool, schema: dict[str, Any], facts: Sequence[Pair], note: str
) -> ModelRequest:
    example = (
        "Tool: book_room: Reserve a room.\n- room: integer\n- guest: string\n- nights (optional): integer\n"
        'Request: Get room 12 for "Ana Ruiz".\nArguments:'
    )
    required = schema.get("required", ())
    lines = [f"Tool: {tool.name}: {tool.description}"]
    for name, each in tool.parameters.get("properties", {}).items():
        if name in schema["properties"]:
            about = f". {each['description'][:_LONGEST_NOTE]}" if each.get("description") else ""
            lines.append(f"- {name}{'' if name in required else ' (optional)'}: {kind_of(each)}{about}")
    if 0 < len(turn.system) <= _LONGEST_NOTE:  # a small model overlooks what is far from the request
        lines.append(f"Context: {turn.system}")
    task = "\n".join([*lines, f"Request: {turn.task.text}", *([note] if note else []), "Arguments:"])
    messages = _messages(turn, facts, task, [(example, as_json({"room": 12, "guest": "Ana Ruiz"}))])
    chat = Chat(messages, output=schema, sampling=greedy(_LONGEST_CALL_TOKENS), think=False)
    return ModelRequest(chat, "label", "arguments")


def answer(turn: Turn, facts: Sequence[Pair], closing: str, heading: str = "Question") -> ModelRequest:
    task = f"{heading}: {turn.task.text}\n{closing}" if closing else turn.task.text
    if (schema := turn.output_schema) is None:
        chat = Chat(_messages(turn, facts, task))
        return ModelRequest(replace(chat, sampling=greedy()) if closing else chat, "prose", "answer")
    messages = _messages(turn, facts, f"{task}\nAnswer in JSON, by this schema: {as_json(schema)}")
    return ModelRequest(Chat(messages, output=schema, sampling=greedy(), think=False), "json", "answer")


def _messages(turn: Turn, facts: Sequence[Pair], task: str, examples: Examples = ()) -> tuple[Message, ...]:
    """Results are shown as they fit the window, and a loaded skill is always among them."""
    fitted = {call.id: (call, result) for call, result in turn.shown}
    skills = [pair for pair in fitted.values() if pair[1].keep]
    shown = skills + [fitted[call.id] for call, result in facts if call.id in fitted and not result.keep]
    session = [
        Message.of("user" if isinstance(each, UserInput) else "assistant", each.text)
        for each in turn.earlier
        if isinstance(each, UserInput | FinalAnswer)
    ]
    images = [*turn.task.images, *(image for _, result in shown for image in result.images)]
    listed = "".join(f"{_fact(pair)}\n" for pair in shown)
    text = f"Facts:\n{listed}\n{task}" if listed else task
    last = Message.of("user", text, *map(Image, images if "vision" in turn.model.capabilities else ()))
    return (Message.of("system", turn.system or _ROLE), *session, *dialogue(examples), last)


def _fact(pair: Pair) -> str:
    call, result = pair
    if result.keep:
        return result.text
    if is_one_record(result.text):
        text = ", ".join(line.removeprefix("- ") for line in as_lines(result.text).strip().splitlines())
        unsaid = ", ".join(
            f"{name.replace('_', ' ')} {str(value)[:_LONGEST_NOTE]}"
            for name, value in call.arguments.items()
            if str(value) not in text
        )
        return f"- For {unsaid}: {text}" if unsaid else f"- {text}"
    given = ", ".join(as_json(value)[:_LONGEST_NOTE] for value in call.arguments.values())
    return f"{call.name}({given}) gave:\n{as_lines(result.text).strip()}"
