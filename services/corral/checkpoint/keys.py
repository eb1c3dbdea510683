"""What makes two model calls the same call."""

import hashlib
from dataclasses import dataclass

import orjson

from corral.inference.body_order import in_fixed_order

KEY_FORMAT = "corral-answer-1"
"""Any change to the key needs a new tag, and makes every stored answer miss once."""


def fingerprint(*fields: str) -> str:
    """SHA-256 over length-prefixed fields, so that no text can slide from one field into the next."""
    hasher = hashlib.sha256()
    for field in fields:
        encoded = field.encode()
        hasher.update(len(encoded).to_bytes(8) + encoded)
    return hasher.hexdigest()


@dataclass(frozen=True, slots=True)
class KeyedCall:
    team: str
    salt: str
    attempt: int
    digest: str
    body: str
    """What the host receives, before its engine has put that into the host's own API."""
    model: str
    """Not in the key: the digest says which weights answer, whatever they are called."""
    tool_call_ids_json: str = ""
    """Not in the key either: a client makes these up anew for each conversation."""
    keeps_request: bool = True
    """False for corral's own calls: they quote users' input, and deleting a run would not reach that copy."""

    @property
    def key(self) -> str:
        return fingerprint(KEY_FORMAT, self.team, self.salt, str(self.attempt), self.digest, self.body)


def body_with_window(resolved_body: str, num_ctx: int) -> str:
    body = orjson.loads(resolved_body)
    body["options"]["num_ctx"] = num_ctx
    return orjson.dumps(body).decode()


def body_for_attempt(resolved_body: str, salt: str, attempt: int) -> str:
    """A retry gets a seed of its own, or a seeded request would bring back the rejected answer."""
    if attempt == 0:
        return resolved_body
    body = orjson.loads(resolved_body)
    options = body.get("options", {})
    seed = int(fingerprint(str(options.get("seed")), salt, str(attempt))[:7], 16)
    return orjson.dumps(in_fixed_order(body | {"options": options | {"seed": seed}})).decode()
