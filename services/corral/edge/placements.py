"""The headers that say what became of a call."""

from urllib.parse import quote

from corral.api.v1.common_pb2 import Placement

_MOST_NAMED = 10  # a proxy refuses long headers


def placement_headers(placement: Placement) -> dict[str, str]:
    headers = {"Corral-Host": placement.host, "Corral-Reason": placement.reason}
    if placement.model:
        headers["Corral-Model"] = quote(placement.model, safe="/:@")
    if placement.truncated:
        headers["Corral-Truncated"] = "true"
    if failed := placement.failed_attempts[-_MOST_NAMED:]:
        headers["Corral-Failed"] = ", ".join(f"{each.host}={each.kind}" for each in failed)
    return {name: value for name, value in headers.items() if value}
