"""The other agents: a bare loop on the `ollama` package, and pydantic-ai."""

import tempfile
import time
from pathlib import Path

import ollama
from pydantic_ai import Agent, ModelRetry, Tool
from pydantic_ai.exceptions import AgentRunError
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.usage import RunUsage, UsageLimits

from corral.cli.evaluation.checks import Attempt, judge, show_call
from corral.cli.evaluation.effects import clear_effects, read_effects
from corral.cli.evaluation.results import Outcome
from corral.cli.evaluation.suite import CallPattern
from scripts.bench.agent.settings import LONGEST_REPLY, NUM_CTX, OPTIONS
from scripts.bench.agent.suites import connected, text_of

ROUNDS = 9  # as corral's: eight with tools, and the answer


async def bare_loop(url, model, question, tools, call_tool, usage, instructions=""):
    definitions = [
        {
            "type": "function",
            "function": {"name": t.name, "description": t.description, "parameters": t.input_schema},
        }
        for t in tools
    ]
    system = [{"role": "system", "content": instructions}] if instructions else []
    client, messages = ollama.AsyncClient(url), [*system, {"role": "user", "content": question}]
    options = OPTIONS | {"num_ctx": NUM_CTX}
    for _ in range(ROUNDS):
        reply = await client.chat(model, messages, tools=definitions, options=options)
        usage.incr(RunUsage(requests=1, input_tokens=reply.prompt_eval_count, output_tokens=reply.eval_count))
        messages.append(reply.message)
        if not reply.message.tool_calls:
            return reply.message.content or ""
        for call in reply.message.tool_calls:
            result = await call_tool(call.function.name, dict(call.function.arguments))
            messages.append({"role": "tool", "content": text_of(result), "tool_name": call.function.name})
    return ""


async def pydantic_ai(url, model, question, tools, call_tool, usage, instructions=""):
    def adopted(tool):
        async def call(**arguments):
            result = await call_tool(tool.name, arguments)
            if result.is_error:  # as its own MCP client does
                raise ModelRetry(text_of(result))
            return text_of(result)

        return Tool.from_schema(call, tool.name, tool.description, tool.input_schema)

    agent = Agent(
        OpenAIChatModel(model, provider=OpenAIProvider(base_url=f"{url}/v1", api_key="unused")),
        tools=[adopted(tool) for tool in tools],
        instructions=instructions or None,
        retries=3,
        model_settings={"temperature": 0, "extra_body": {"max_tokens": LONGEST_REPLY}},
    )
    return (await agent.run(question, usage=usage, usage_limits=UsageLimits(request_limit=ROUNDS))).output


async def evaluate_peer(agent, suite, tasks, url, model):
    with tempfile.TemporaryDirectory() as folder:
        effects = Path(folder, "effects.jsonl")
        async with connected(suite, effects) as mcp:
            tools, calls = (await mcp.list_tools()).tools, []

            async def call_tool(name, arguments):
                calls.append(CallPattern(tool=name, arguments=arguments))
                return await mcp.call_tool(name, arguments)

            for task in tasks:
                clear_effects(effects)
                calls.clear()
                began, usage, answer, error = time.monotonic(), RunUsage(), "", ""
                try:
                    answer = await agent(url, model, task.input, tools, call_tool, usage)
                except (AgentRunError, ollama.ResponseError) as failure:
                    error = str(failure)
                yield Outcome(
                    model=model,
                    suite=suite.name,
                    **task.model_dump(include={"id", "kind", "input"}),
                    problems=judge(task, Attempt(answer, calls, read_effects(effects), error)),
                    answer=answer,
                    trace=[show_call(call) for call in calls],
                    tool_calls=len(calls),
                    model_calls=usage.requests,
                    prompt_tokens=usage.input_tokens,
                    output_tokens=usage.output_tokens,
                    seconds=time.monotonic() - began,
                )
