"""One call of a tool: admitted, checked, limited, recorded, and its result made fit for a prompt."""

import asyncio
from dataclasses import replace

import structlog

from corral.api.errors import CorralError
from corral.broker.audit import audited
from corral.broker.catalog import Catalog
from corral.broker.long_results import READ_MORE, cut
from corral.broker.schemas import check_arguments
from corral.broker.tools import Arguments, Result, Tool, ToolError
from corral.common import metrics, tracing
from corral.common.database import Database, storable
from corral.common.errors import denied, not_found
from corral.common.jsontext import to_json
from corral.common.trust import current_caller

CALLS = metrics.counter("tool_calls_total", "Tool calls, by outcome.", "tool", "outcome")
CALL_SECONDS = metrics.histogram("tool_call_seconds", "Time of a tool call.", "tool")

log = structlog.get_logger()


class Calls:
    def __init__(self, catalog: Catalog, database: Database) -> None:
        self._catalog, self._database = catalog, database
        self._turns: dict[tuple[str, int], asyncio.Semaphore] = {}

    async def make(self, name: str, arguments: Arguments) -> Result:
        tool, caller = (await self._catalog.tools()).get(name), current_caller()
        recorded = to_json(self._catalog.redact.within(arguments))
        async with audited(self._database, name, recorded, ahead=bool(tool and not tool.read_only)) as record:
            record.outcome = "refused"
            if not tool:
                raise not_found(f"There is no tool '{name[:80]}'; `corral tools` lists them.")
            if tool.needs_approval and not (caller.service and caller.run_id):  # the edge is a service too
                raise denied(f"'{name}' needs approval, so only a run may call it; use `corral run`.")
            about: tracing.Attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
            with tracing.span(f"execute_tool {name}", about) as span:
                record.outcome, result = await self._attempt(tool, arguments)
                if result.is_error:
                    tracing.mark_failed(span, record.outcome)
        CALLS.labels(name, record.outcome).inc()
        CALL_SECONDS.labels(name).observe(record.seconds)
        result = self._cleaned(result)
        if tool.keep_results or name == READ_MORE:
            return result
        return await cut(result, tool.max_result_chars, self._database)

    async def _attempt(self, tool: Tool, arguments: Arguments) -> tuple[str, Result]:
        most = tool.max_concurrent_calls
        turn = self._turns.setdefault((tool.name, most), asyncio.Semaphore(most))
        try:
            check_arguments(tool.schema, arguments)
            async with asyncio.timeout(tool.timeout_seconds), turn:
                result = await tool.run(arguments)
        except TimeoutError:
            return "timeout", Result(f"{tool.name} gave no result within {tool.timeout_seconds:g} s.", True)
        except (ToolError, CorralError) as error:
            result = Result(str(error), is_error=True)
        except Exception:  # whatever a server makes its SDK raise, it costs one tool error
            log.exception("tool crashed", tool=tool.name)
            result = Result(f"{tool.name} failed; the server's log has the cause.", is_error=True)
        return "error" if result.is_error else "ok", result

    def _cleaned(self, result: Result) -> Result:
        def clean(text: str) -> str:
            return self._catalog.redact(storable(text.encode(errors="replace").decode()))

        return replace(result, text=clean(result.text), sources=tuple(map(clean, result.sources)))
