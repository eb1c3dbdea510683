"""Makes one tool call: checks it, waits for a slot, runs it in time, records it, and trims its result."""

import asyncio
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace

import structlog

from corral.api.errors import CorralError
from corral.api.v1 import broker_pb2 as pb
from corral.broker.approval import check_approval
from corral.broker.audit import audited
from corral.broker.catalog import Catalog
from corral.broker.long_results import READ_MORE, cut
from corral.broker.registry import allowed
from corral.broker.schemas import check_arguments
from corral.broker.slots import ToolSlots
from corral.broker.team_limits import TeamLimits
from corral.broker.tools import Arguments, NoResultError, Result, Tool, ToolError, report_progress
from corral.common import metrics, tracing
from corral.common.database import Database, storable
from corral.common.errors import not_found
from corral.common.json_schema.scheduling import run_checks
from corral.common.jsontext import parse_object
from corral.common.trust import current_caller

CALLS = metrics.counter("tool_calls_total", "Tool calls, by outcome.", "tool", "outcome")
CALL_SECONDS = metrics.histogram("tool_call_seconds", "Time of a tool call.", "tool")

_TIMEOUT_SECONDS, _LONGEST_WITH_PROGRESS = 60, 3600
_LONGEST_PROGRESS_LINE = 200

log = structlog.get_logger()


class ToolCaller:
    def __init__(self, catalog: Catalog, database: Database) -> None:
        self._catalog, self._database = catalog, database
        self._slots: dict[tuple[str, int, bool], ToolSlots] = {}
        self._limits = TeamLimits()

    async def make_direct(self, call: pb.CallToolRequest) -> Result:
        """A call that is not a run's.

        If it is over its team's limits, it is refused before it is parsed or recorded.
        """
        team = current_caller().team
        with self._limits.admitted(team, self._catalog.config.team(team), time.monotonic()):
            return await self.make(call, None, lambda line: None)

    async def make(
        self, call: pb.CallToolRequest, approval: pb.Approval | None, on_progress: Callable[[str], None]
    ) -> Result:
        name, arguments = call.name, parse_object(call.arguments_json or "{}", "arguments")
        tool, recorded = (await self._catalog.tools()).get(name), self._catalog.redact.within(arguments)
        async with audited(self._database, name, recorded, ahead=bool(tool and not tool.read_only)) as record:
            record.outcome = "refused"
            if not tool:
                raise not_found(f"There is no tool '{name[:80]}'; `corral tools` lists them.")
            check_approval(tool, call, current_caller(), approval)
            about: tracing.Attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
            with tracing.span(f"execute_tool {name}", about) as span:
                record.outcome, result = await self._run_in_a_slot(tool, arguments, on_progress)
                if result.is_error:
                    tracing.mark_failed(span, record.outcome)
        CALLS.labels(name, record.outcome).inc()
        CALL_SECONDS.labels(name).observe(record.seconds)
        result = replace(
            result, text=self._clean(result.text), sources=tuple(map(self._clean, result.sources))
        )
        if tool.keep_results or name == READ_MORE:
            return result
        return await cut(result, tool.max_result_chars, self._database)

    def _slots_of(self, tool: Tool) -> ToolSlots:
        users = sum(
            bool(allowed({tool.name: tool}, each.tools)) for each in self._catalog.config.teams.values()
        )
        _, most, is_shared = key = (tool.name, tool.max_concurrent_calls, users > 1)
        if key not in self._slots:
            self._slots[key] = ToolSlots(most, is_shared=is_shared)
        return self._slots[key]

    async def _run_in_a_slot(
        self, tool: Tool, arguments: Arguments, on_progress: Callable[[str], None]
    ) -> tuple[str, Result]:
        """Waits for a slot, then runs the tool; returns the outcome and the result.

        The wait has its own timeout. If it shared the call's, a call could start with no time left, and end
        with an unknown outcome.
        """
        slots, team = self._slots_of(tool), current_caller().team
        seconds = tool.timeout_seconds or _TIMEOUT_SECONDS
        with ExitStack() as held:
            try:
                await run_checks(check_arguments, tool.schema, arguments)
                async with asyncio.timeout(seconds):
                    await slots.take(team)
                    held.callback(slots.give_back, team)
                    await tool.until_ready()
            except TimeoutError:
                return "timeout", Result(f"{tool.name} was busy for {seconds:g} s, and was not run.", True)
            except ToolError as error:
                return "error", Result(str(error), is_error=True)
            except Exception:
                return "error", Result(_crashed(tool), is_error=True)
            return await self._run(tool, arguments, seconds, on_progress)

    async def _run(
        self, tool: Tool, arguments: Arguments, seconds: float, on_progress: Callable[[str], None]
    ) -> tuple[str, Result]:
        now = asyncio.get_running_loop().time
        started, limit, is_running = now(), asyncio.timeout(seconds), True

        def report(line: str) -> None:
            if is_running and not limit.expired():
                on_progress(self._clean(line)[:_LONGEST_PROGRESS_LINE])
                if tool.timeout_seconds is None:  # progress extends only the default timeout
                    limit.reschedule(min(now() + seconds, started + _LONGEST_WITH_PROGRESS))

        reporting = report_progress.set(report)
        try:
            async with limit:
                result = await tool.run(arguments)
        except TimeoutError:
            allowed_seconds = round((limit.when() or started) - started, 2)
            return "timeout", _no_result(tool, f"{tool.name} gave no result within {allowed_seconds:g} s.")
        except NoResultError as error:
            return "error" if tool.read_only else "unknown", _no_result(tool, str(error))
        except (ToolError, CorralError) as error:
            result = Result(str(error), is_error=True)
        except Exception:  # whatever a server makes its SDK raise, it costs one tool error
            return "error" if tool.read_only else "unknown", _no_result(tool, _crashed(tool))
        finally:
            is_running = False
            report_progress.reset(reporting)
        return "error" if result.is_error else "ok", result

    def _clean(self, text: str) -> str:
        return self._catalog.redact(storable(text.encode(errors="replace").decode()))


def _crashed(tool: Tool) -> str:
    log.exception("tool crashed", tool=tool.name)
    return f"{tool.name} failed; the server's log has the cause."


def _no_result(tool: Tool, cause: str) -> Result:
    if tool.read_only:
        return Result(cause, is_error=True)
    return Result(
        f"{tool.name} may have taken effect; its outcome is unknown. {cause}", True, outcome_unknown=True
    )
