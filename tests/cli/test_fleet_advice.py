import pytest

from corral.api.rest.fleet import Host, ModelPerformance
from corral.cli.fleet_advice import about_performance

SOUND = {
    "model": "small", "calls": 100, "read_tokens_per_second": 900, "write_tokens_per_second": 60,
    "follow_ups": 50, "cache_hits": 45, "loads": 1, "load_seconds": 5, "busy_seconds": 100,
    "observed_slots": 0,
}  # fmt: skip
RELOADING = {"loads": 9, "load_seconds": 45}


def host(name, *changes):
    performance = [ModelPerformance(**SOUND | each) for each in changes]
    return Host.model_construct(name=name, engine="ollama", slots=4, performance=performance)


@pytest.mark.parametrize(
    ("changes", "advice"),
    [
        ([{}], []),
        (
            [
                {
                    "calls": 1,
                    "follow_ups": 1,
                    "cache_hits": 0,
                    "load_seconds": 99,
                    "write_tokens_per_second": 1,
                }
            ],
            [],
        ),
        ([{"observed_slots": 1}], ["set `slots: 1`, or raise OLLAMA_NUM_PARALLEL"]),
        ([RELOADING], ["`keep_alive: -1`"]),
        ([RELOADING, RELOADING | {"model": "other"}], ["`hosts[].models`"] * 2),
        ([{"cache_hits": 10}], ["only 20% of small's follow-up calls"]),
        ([{"write_tokens_per_second": 6}], ["at 6 tokens/s, and gpu-1 at 60"]),
    ],
)
def test_learnt_figures_become_advice(changes, advice):
    findings = list(about_performance([host("gpu-1", {}), host("gpu-2", *changes)]))

    assert [each.subject for each in findings] == ["host gpu-2"] * len(advice)
    assert all(words in each.text for each, words in zip(findings, advice, strict=True))
