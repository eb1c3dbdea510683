import json
from copy import deepcopy

import pytest

from scripts.openapi import BASELINE, breaks

RELEASED = json.loads(BASELINE.read_text())


def schema(document, name):
    return document["components"]["schemas"][name]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda d: d["paths"].pop("/v1/usage"), "GET /v1/usage > request: no longer exists"),
        (lambda d: d["paths"]["/v1/usage"]["get"]["parameters"].clear(), "query until: no longer exists"),
        (lambda d: schema(d, "RunRequest")["properties"].pop("session"), "session: no longer exists"),
        (lambda d: schema(d, "RunRequest").update(required=["model"]), "now requires model"),
        (lambda d: schema(d, "RunRequest")["properties"]["input"].update(maxLength=9), "now is bound"),
        (lambda d: schema(d, "Run")["required"].remove("output"), "no longer requires output"),
        (lambda d: schema(d, "Run")["properties"]["id"].update(type="integer"), "id: now may be integer"),
        (lambda d: schema(d, "Batch")["properties"]["state"]["enum"].append("odd"), "now may be 'odd'"),
    ],
)
def test_a_break_is_named(change, named):
    change(today := deepcopy(RELEASED))
    assert named in "\n".join(breaks(RELEASED, today))


def test_additions_are_no_break():
    today = deepcopy(RELEASED)
    today["paths"]["/v1/new"] = today["paths"]["/v1/runs"]
    for name in ("RunRequest", "Run"):
        schema(today, name)["properties"]["more"] = {"type": "object", "required": ["inner"]}
    schema(today, "Run")["required"].append("more")
    assert breaks(RELEASED, today) == []
