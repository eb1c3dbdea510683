"""Makes a run of what a caller asks for, or refuses it with nothing stored."""

import hashlib
import re
from base64 import b64decode
from dataclasses import replace
from datetime import UTC, datetime
from fnmatch import fnmatchcase

from corral.agent.definitions.directory import AgentDirectory, no_agent
from corral.agent.definitions.expectations import (
    expect_a_model,
    expect_in_scope,
    expect_sound_schemas,
    unless_away,
)
from corral.agent.definitions.narrowing import chosen, remembered_after, with_agent, within
from corral.agent.setup.files import passages_in
from corral.agent.setup.transcripts import chars_in, conversation_key, transcript_of
from corral.agent.state.records import Attachments, Remembered, Task
from corral.agent.state.run import Run
from corral.agent.storage import journal
from corral.api.agents import check_name
from corral.api.tasks import TaskRequest, TaskSettings
from corral.api.v1 import broker_pb2, gateway_pb2
from corral.common import tracing
from corral.common.errors import invalid, too_large
from corral.common.names import sortable_id
from corral.common.parsing import run_parser
from corral.common.runtime import Runtime
from corral.common.trust import current_caller

_INPUTS_PER_CONVERSATION = 5
_IMAGE_SIGNATURE = re.compile(rb"\x89PNG|\xff\xd8\xff|RIFF....WEBP|GIF8|BM|II\*\0|MM\0\*", re.DOTALL)
_INPUT_FOR_IMAGES_ALONE = "Describe what you see."


def checked_name(name: str, what: str) -> str:
    try:
        return check_name(name)
    except ValueError:
        raise invalid(f"`{what}` may have at most 200 characters, and no control characters.") from None


def _check_image(encoded: str) -> None:
    if not _IMAGE_SIGNATURE.match(b64decode(encoded[:16])):
        raise invalid("An image is not PNG, JPEG, WebP, GIF, BMP or TIFF; convert it, or send it as a file.")


def _fingerprint(asked: TaskRequest) -> str:
    """A hash of the request.

    Defaults are left out, so that a new field does not change an old request's hash.
    """
    return hashlib.sha256(asked.model_dump_json(exclude_defaults=True).encode()).hexdigest()


class Intake:
    def __init__(self, runtime: Runtime, directory: AgentDirectory) -> None:
        self._runtime, self._peers, self._directory = runtime, runtime.peers, directory

    async def new_run(self, asked: TaskRequest, idempotency_key: str, *, background: bool) -> Run:
        if asked.messages and asked.session:
            raise invalid("`messages` stands in for a session; send one or the other.")
        most_chars = _INPUTS_PER_CONVERSATION * self._runtime.config.agent.max_input_chars
        if sum(map(chars_in, asked.messages or ())) > most_chars:
            raise too_large(f"The messages have over {most_chars:,} characters; leave out the oldest.")
        transcript = transcript_of(await self._with_prompt(asked))
        present = transcript.present
        for image in present.images:
            _check_image(image)
        text = present.input if present.input.strip() or not present.images else _INPUT_FOR_IMAGES_ALONE
        settings = asked.model_copy(update={"input": text, "instructions": transcript.instructions or None})
        run = await self.checked_run(settings, background=background, needs_vision=bool(present.images))
        await expect_sound_schemas(None, asked.functions or ())
        attached = Attachments(
            images=present.images,
            functions=tuple(asked.functions or ()),
            history=transcript.earlier,
            rounds=present.rounds,
            passages=await run_parser(passages_in, asked.files) if asked.files else (),
        )
        attribution = current_caller().attribution
        about = {
            "request_id": attribution.request_id,
            "route": attribution.route,
            "key_id": attribution.key_id,
            "files": tuple(file.name for file in asked.files or ()),
            "image_count": len(present.images),
            "has_attachments": attached != Attachments(),
            "conversation": conversation_key(asked, transcript) if asked.messages and asked.functions else "",
            "fingerprint": idempotency_key and _fingerprint(asked),
        }
        return replace(
            run,
            task=run.task.model_copy(update=about),
            attached=attached,
            ordinal=len(transcript.earlier),
            idempotency_key=checked_name(idempotency_key, "idempotency_key"),
        )

    async def checked_run(self, asked: TaskSettings, *, background: bool, needs_vision: bool = False) -> Run:
        """A run for the caller's team, after checking that all that it names exists."""
        runtime, team = self._runtime, current_caller().team
        run = await self.run_for(asked, team, background=background)
        task = run.task
        if task.webhook and not background:
            raise invalid("Only a background run can have a `webhook`; set `background`.")
        if task.webhook and not runtime.config.webhook_for(team, task.webhook):
            raise invalid(f"The team has no webhook '{task.webhook}'; the config must name it first.")
        await expect_sound_schemas(asked.output_schema, ())
        await self._expect_agents(asked, task, team)
        limits = runtime.config.team(team)
        if limits.calls_per_minute or limits.budget:  # once accepted, a run waits at the limit on its rate
            await self._peers.gateway.CheckRate(gateway_pb2.CheckRateRequest())
        with unless_away(background):
            await expect_in_scope(asked, task.agent_scope, runtime)
            await self._expect_skill(task)
        await expect_a_model(task.model, runtime, patient=background, needs_vision=needs_vision)
        return run

    async def run_for(self, asked: TaskSettings, team: str, *, background: bool, schedule: str = "") -> Run:
        """A run with its session's and agent's settings applied.

        It calls no other service, so it checks little.
        """
        config, session = self._runtime.config.agent, Remembered()
        if not asked.input.strip():
            raise invalid("The input is empty; send some text.")
        if len(asked.input) > (limit := config.max_input_chars):
            raise too_large(
                f"The input is over {limit} characters; send less, or raise `agent.max_input_chars`."
            )
        if asked.session:
            session = await self._runtime.database.read(journal.remembered, team, asked.session)
        named = remembered_after(asked, session)
        fields = {name: getattr(asked, name) for name in TaskSettings.model_fields if name != "session"}
        fields |= {name: chosen(getattr(named, name)) for name in ("agent", "model", "skill")}
        task = Task(
            **fields | {"user": named.user or None},
            remembered=named if asked.session else Remembered(),
            schedule=schedule,
            traceparent=tracing.traceparent_for("accept run"),
        )
        task = within(task, task.limits, config)
        if task.agent:
            task = with_agent(task, await self._directory.get(team, task.agent))
        run_id, now = f"run_{sortable_id()}", datetime.now(UTC)
        return Run(run_id, team, task, now, session=asked.session or "", background=background)

    async def _with_prompt(self, asked: TaskRequest) -> TaskRequest:
        if not asked.prompt:
            if asked.prompt_arguments:
                raise invalid("`prompt_arguments` needs a `prompt`.")
            return asked
        request = broker_pb2.GetPromptRequest(name=asked.prompt, arguments=asked.prompt_arguments)
        text = f"{(await self._peers.broker.GetPrompt(request)).text}\n\n{asked.input}".strip()
        return asked.model_copy(update={"input": text})

    async def _expect_agents(self, asked: TaskSettings, task: Task, team: str) -> None:
        found = await self._directory.among(team, asked.agents or ())
        for name in asked.agents or ():
            if name not in found:
                raise no_agent(name)
            if name not in (task.agents or ()):
                raise invalid(f"`agents`: the agent has no agent '{name}'; a run can only narrow its agent.")

    async def _expect_skill(self, task: Task) -> None:
        """Refuses an unknown skill now, because the session would remember a misspelt name."""
        if not task.skill:
            return
        await self._peers.broker.GetSkill(broker_pb2.GetSkillRequest(name=task.skill))
        for scope in task.scopes:
            if scope.skills is not None and not any(fnmatchcase(task.skill, each) for each in scope.skills):
                raise invalid(f"The skill '{task.skill}' is not among the `skills` of this run or its agent.")
