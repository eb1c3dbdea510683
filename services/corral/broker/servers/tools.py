"""An MCP server's tools, and the two through which a model reads its resources."""

from dataclasses import replace
from functools import partial

from mcp import types

from corral.broker.registry import is_among
from corral.broker.servers.content import read_parts, read_result
from corral.broker.servers.offers import resources_of
from corral.broker.servers.supervisor import Supervisor
from corral.broker.tools import Arguments, Result, Tool, report_progress, takes, text


def tools_of(server: Supervisor) -> list[Tool]:
    tools = [_adopt(server, tool) for tool in server.offers.tools]
    if server.offers.has_resources:
        tools += _resource_tools(server)
    config = server.config
    return [
        tool
        for tool in tools
        if is_among(tool.name, config.include_tools) and not is_among(tool.name, config.exclude_tools)
    ]


def _adopt(server: Supervisor, tool: types.Tool) -> Tool:
    hints = tool.annotations or types.ToolAnnotations()
    return Tool(
        tool.name,
        tool.description or tool.title or "",
        tool.input_schema,
        partial(_call, server, tool.name),
        source=f"mcp:{server.name}",
        aliases=(f"{server.name}/{tool.name}",),
        read_only=bool(hints.read_only_hint),
        idempotent=bool(hints.idempotent_hint),
        # By the MCP spec, a tool that does not say otherwise is destructive.
        destructive=hints.destructive_hint is not False
        and not is_among(tool.name, server.config.auto_approve),
        policy=server.config,
        until_ready=server.settled.wait,
    )


def _resource_tools(server: Supervisor) -> list[Tool]:
    rows = (
        ("list_resources", f"List the documents and data that {server.name} has.", takes(), _list),
        ("read_resource", f"Read one resource of {server.name}.", takes(uri=text("As it is listed.")), _read),
    )
    return [
        Tool(
            name,
            description,
            schema,
            partial(run, server),
            source=f"resources:{server.name}",  # our hints say nothing about the server's own tools
            aliases=(f"{server.name}/{name}",),
            read_only=True,
            policy=server.config,
            until_ready=server.settled.wait,
        )
        for name, description, schema, run in rows
    ]


async def _call(server: Supervisor, name: str, arguments: Arguments) -> Result:
    report = report_progress.get()  # the SDK calls back in a task of its own

    async def on_progress(progress: float, total: float | None, message: str | None) -> None:
        count = f"{progress:g} of {total:g}" if total else f"{progress:g}"
        report(f"{message} ({count})" if message else count)

    return read_result(
        await server.ask(lambda client: client.call_tool(name, arguments, progress_callback=on_progress))
    )


async def _list(server: Supervisor, _: Arguments) -> Result:
    resources = await server.ask(resources_of)
    uris = (each.uri if isinstance(each, types.Resource) else each.uri_template for each in resources)
    lines = (
        f"uri: {uri}; {each.description or each.name}" for uri, each in zip(uris, resources, strict=True)
    )
    return Result("\n".join(lines) or "There are none.")


async def _read(server: Supervisor, arguments: Arguments) -> Result:
    contents = (await server.ask(lambda client: client.read_resource(arguments["uri"]))).contents
    return replace(read_parts(contents), sources=(arguments["uri"],))
