"""What every contender is given."""

from corral.common.config import Config

WITH_TOOLS, GRANITE = "smollm2-tools:1.7b", "granite3.3:2b"
NUM_CTX = 4096
LONGEST_REPLY = 256
OPTIONS = {"temperature": 0, "num_predict": LONGEST_REPLY}


def config_for(url, model, guidance=None, slots=1, **more):
    profile = {"num_ctx": NUM_CTX, "options": OPTIONS, "guidance": guidance}
    return Config(
        hosts=[{"name": "local", "url": url, "slots": slots}],
        models={"profiles": {model: profile}},
        gateway={"silence_seconds": 1800},  # the replaying proxy sends nothing until an answer is whole
        **more,
    )
