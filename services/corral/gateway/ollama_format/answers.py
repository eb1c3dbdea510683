"""Reads the lines of a host's answer."""

from collections.abc import Sequence

import orjson

from corral.api.chat import TokenUsage
from corral.gateway.faults import Fault, Kind, classify
from corral.gateway.ollama_format.bodies import CHAT
from corral.gateway.ollama_format.reply_shapes import check_reply
from corral.gateway.ollama_format.token_lines import as_one_reply, leading_token_lines
from corral.gateway.shapes import Reply, parse_reply

_MERGE_AT = 1000


class AnswerReader:
    """Checks every line of one answer, so that no other code meets a malformed one."""

    def __init__(self, path: str, *, merging: bool = False) -> None:
        self._path, self._merging = path, merging
        self._replies: list[Reply] = []
        self.last: Reply = {}
        """The last good line that was parsed."""
        self.is_done = False
        self.line_count = 0
        self.kept_bytes = 0
        """With `merging`, about how much it holds."""

    def read(self, lines: bytes) -> tuple[bytes, Fault | None]:
        """The lines to pass on, and the host's error that ended them. It raises for a malformed line."""
        tokens = leading_token_lines(lines) if self._path == CHAT and not self.is_done else b""
        self.line_count += tokens.count(b"\n")
        if tokens and self._merging:
            self._keep(reply := as_one_reply(tokens), len(orjson.dumps(reply)))
        if len(tokens) == len(lines):
            return lines, None
        good = [tokens[:-1]] if tokens else []
        for line in lines[len(tokens) :].split(b"\n"):
            if not line or line.isspace():
                continue
            reply = parse_reply(line)
            if "error" in reply:
                return b"\n".join([*good, b""]), classify(500, str(reply["error"]))
            check_reply(self._path, reply)
            self._add(reply, len(line))
            good.append(line)
        return b"\n".join([*good, b""]), None

    def _add(self, reply: Reply, size: int) -> None:
        if self.is_done:
            raise Fault(Kind.MALFORMED, "its answer goes on after its end")
        self.last, self.is_done = reply, reply.get("done", self._path.startswith("/api/embed"))
        self.line_count += 1
        if self._merging:
            self._keep(reply, size)

    def _keep(self, reply: Reply, size: int) -> None:
        self._replies.append(reply)
        self.kept_bytes += size
        if len(self._replies) >= _MERGE_AT:  # a parsed line is many times the size of its token
            self._replies = [_merged(self._replies)]
            self.kept_bytes = len(orjson.dumps(self._replies))

    def usage(self, elapsed: float) -> TokenUsage:
        """The host's times are held within `elapsed`. An unfinished answer counts a token for each line."""
        last = self.last

        def seconds(field: str) -> float:
            return min(max(float(last.get(field, 0)) / 1e9, 0), elapsed)

        return TokenUsage(
            prompt_tokens=last.get("prompt_eval_count", 0),
            cached_tokens=last.get("prompt_eval_cached_count", 0),
            output_tokens=last.get("eval_count", 0 if self.is_done else self.line_count),
            host_seconds=elapsed,
            load_seconds=seconds("load_duration"),
            prompt_seconds=seconds("prompt_eval_duration"),
            output_seconds=seconds("eval_duration"),
        )

    @property
    def finish_reason(self) -> str:
        return str(self.last.get("done_reason", ""))

    def check_vectors(self, texts: int) -> None:
        """Callers pair vectors with texts by position."""
        vectors = self.last["embeddings"]
        if len(vectors) != texts or len(set(map(len, vectors))) > 1:
            raise Fault(Kind.HOST_ERROR, f"it did not give {texts} embeddings of one length")

    def merged_line(self) -> bytes:
        """With `merging`, the answer as the host would have sent it unstreamed."""
        return orjson.dumps(_merged(self._replies), option=orjson.OPT_APPEND_NEWLINE)


def _merged(replies: Sequence[Reply]) -> Reply:
    whole = _joined(replies, "response", "thinking", "logprobs")
    if messages := [reply["message"] for reply in replies if reply.get("message")]:
        whole["message"] = _joined(messages, "content", "thinking", "tool_calls")
    return whole


def _joined(parts: Sequence[Reply], *fields: str) -> Reply:
    whole = dict(parts[-1]) if parts else {}
    for field in fields:
        if values := [part[field] for part in parts if part.get(field)]:
            is_text = isinstance(values[0], str)
            whole[field] = "".join(values) if is_text else [item for value in values for item in value]
    return whole
