"""The headers that say which hosts a call tried."""

from corral.api.v1.common_pb2 import Placement

_MOST_NAMED = 10  # a proxy refuses long headers


def placement_headers(placement: Placement) -> dict[str, str]:
    headers = {"Corral-Host": placement.host, "Corral-Reason": placement.reason}
    if failed := placement.failed_attempts[-_MOST_NAMED:]:
        headers["Corral-Failed"] = ", ".join(f"{each.host}={each.kind}" for each in failed)
    return {name: value for name, value in headers.items() if value}
