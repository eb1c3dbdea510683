"""A small MCP server over stdio, written against the wire so that it starts in milliseconds.

stack = await start("broker", mcpServers={"kit": mcp_server("add", "note", log=tmp_path / "calls")})
assert calls_in(tmp_path / "calls") == [("add", {"a": 2, "b": 3})]
"""

import json
import os
import sys
import threading
import time
from pathlib import Path

# The smallest PNG: one transparent pixel.
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="
READ_ONLY, ADDS = {"readOnlyHint": True}, {"destructiveHint": False}
TOOLS = {  # name: description, the types of its arguments, hints
    "add": ("Add two numbers. The model never sees this.", {"a": "integer", "b": "integer"}, READ_ONLY),
    "echo": ("Repeat a text.", {"text": "string"}, READ_ONLY),
    "note": ("Write a note down.", {"text": "string"}, ADDS),
    "erase": ("Erase all notes.", {}, {"destructiveHint": True}),
    "delete_all": ("Delete everything.", {}, None),
    "work": ("Work in steps, and report each.", {"steps": "integer", "seconds": "number"}, ADDS),
    "fail": ("Always fail.", {}, READ_ONLY),
    "sleep": ("Wait a while.", {"seconds": "number"}, ADDS),
    "wait_for": ("Wait until a file exists.", {"path": "string"}, ADDS),
    "long": ("Give many numbered lines.", {"lines": "integer"}, READ_ONLY),
    "picture": ("Give a picture.", {}, READ_ONLY),
    "getenv": ("Give a variable of the environment.", {"name": "string"}, READ_ONLY),
    "pid": ("Give the server's process id.", {}, READ_ONLY),
    "crash": ("End the server.", {}, ADDS),
    "hang": ("Stop answering for good.", {}, ADDS),
    "noise": ("Write rubbish to stdout and stderr.", {}, ADDS),
    "grow": ("Add a tool to this server.", {"name": "string"}, ADDS),
}


def mcp_server(*tools, log=None, page_size=100, instructions=None, list_seconds=0, lingers=False, **settings):
    """An entry of `mcpServers` that serves the named TOOLS, and writes each call to `log` as it begins.

    A tool that is no name is listed as it is. A server that `lingers` does not end with its input.
    """
    options = {"tools": tools or ["add"], "log": log and str(log), "page_size": page_size}
    options |= {"instructions": instructions, "list_seconds": list_seconds, "lingers": lingers}
    return {"command": sys.executable, "args": ["-S", __file__, json.dumps(options)], **settings}


def calls_in(log):
    return [tuple(json.loads(line)) for line in log.read_text().splitlines()] if log.exists() else []


class Server:
    def __init__(self, tools, log, page_size, instructions, list_seconds, lingers):
        self.tools, self.log, self.page_size = tools, log, page_size
        self.instructions, self.list_seconds, self.lingers = instructions, list_seconds, lingers
        self.writing = threading.Lock()

    def serve(self):
        for line in sys.stdin:
            message = json.loads(line)
            if message.get("method") == "notifications/cancelled":
                self.record("cancelled", {})
            elif "id" in message:
                threading.Thread(target=self.answer, args=[message], daemon=True).start()
        time.sleep(60 * self.lingers)

    def send(self, **message):
        with self.writing:
            os.write(1, json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    def record(self, name, arguments):
        if self.log:
            with Path(self.log).open("a") as file:
                file.write(json.dumps([name, arguments]) + "\n")

    def answer(self, request):
        handlers = {"initialize": self.initialize, "tools/list": self.list_tools, "tools/call": self.call}
        if handler := handlers.get(request["method"]):
            self.send(id=request["id"], result=handler(request.get("params") or {}))
        else:
            self.send(id=request["id"], error={"code": -32601, "message": "Method not found"})

    def initialize(self, params):
        return {
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {"listChanged": True}},
            "serverInfo": {"name": "fake", "version": "1"},
        } | ({"instructions": self.instructions} if self.instructions else {})

    def list_tools(self, params):
        time.sleep(self.list_seconds)
        start = int(params.get("cursor", 0))
        end = start + self.page_size
        page = {
            "tools": [describe(each) if isinstance(each, str) else each for each in self.tools[start:end]]
        }
        return page | ({"nextCursor": str(end)} if end < len(self.tools) else {})

    def call(self, params):
        name, arguments = params["name"], params.get("arguments") or {}
        self.record(name, arguments)
        if name == "work":
            arguments["token"] = params["_meta"]["progressToken"]
        if name == "picture":
            return {"content": [{"type": "image", "data": PIXEL, "mimeType": "image/png"}]}
        text = getattr(self, f"do_{name}")(**arguments)
        return {"content": [{"type": "text", "text": str(text)}], "isError": name == "fail"}

    def do_add(self, a, b):
        return a + b

    def do_echo(self, text):
        return text

    def do_note(self, text):
        return "Noted."

    def do_erase(self):
        return "Erased."

    def do_delete_all(self):
        return "Deleted."

    def do_work(self, steps, seconds, token):
        for step in range(1, steps + 1):
            progress = {"progressToken": token, "progress": step, "total": steps, "message": "Working"}
            self.send(method="notifications/progress", params=progress)
            time.sleep(seconds)
        return "Worked."

    def do_fail(self):
        return "It broke."

    def do_sleep(self, seconds):
        time.sleep(seconds)
        return "Awake."

    def do_wait_for(self, path):
        while not Path(path).exists():
            time.sleep(0.01)
        return "It is there."

    def do_long(self, lines):
        return "\n".join(f"line {number}" for number in range(1, lines + 1))

    def do_getenv(self, name):
        return os.environ.get(name, "unset")

    def do_pid(self):
        return os.getpid()

    def do_crash(self):
        os._exit(1)

    def do_hang(self):
        self.writing.acquire()

    def do_noise(self):
        with self.writing:
            os.write(1, b"Debug: \xff not JSON\n" * 200)
        os.write(2, b"warning\n" * 500_000)
        return "Done."

    def do_grow(self, name):
        self.tools.append(name)
        self.send(method="notifications/tools/list_changed")
        return "Grown."


def describe(name):
    description, types, hints = TOOLS[name]
    properties = {key: {"type": kind} for key, kind in types.items()}
    schema = {"type": "object", "properties": properties, "required": list(types)}
    return {"name": name, "description": description, "inputSchema": schema} | (
        {"annotations": hints} if hints else {}
    )


if __name__ == "__main__":
    Server(**json.loads(sys.argv[1])).serve()
