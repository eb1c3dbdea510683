"""The estimate of `count_tokens`, beside real tokenizers."""

import pytest

from corral.api.chat import Chat, Message
from corral.inference.prompt_size import estimated_tokens

# The counts are llama-tokenize's, for SmolLM2 and for Granite 3.3.
COUNTED = {
    "english": (
        "It was late when the shepherd came down from the hills, and nobody had lit the lamps. " * 10,
        191,
        241,
    ),
    "german": (
        "Die Schäferin trieb ihre Herde über den verschneiten Gebirgspass zurück ins Tal. " * 10,
        341,
        271,
    ),
    "russian": ("Пастух гнал своё стадо через заснеженный перевал обратно в долину. " * 10, 521, 341),
    "chinese": ("牧羊人赶着羊群翻过积雪的山口,在天黑之前回到了山谷。" * 10, 510, 300),
    "japanese": ("羊飼いは雪の峠を越えて、暗くなる前に群れを谷へ連れ戻した。" * 10, 550, 340),
    "korean": ("목동은 눈 덮인 고개를 넘어 양 떼를 골짜기로 몰고 돌아왔다. " * 10, 701, 381),
    "hindi": ("चरवाहा अपने झुंड को बर्फीले दर्रे से घाटी में वापस ले आया। " * 10, 651, 681),
    "emoji": ("🐑🐕🌄🎉🧶" * 20, 300, 280),
}


@pytest.mark.parametrize("name", COUNTED)
def test_the_estimate_is_near_the_larger_count_or_above_it(name):
    text, *counts = COUNTED[name]

    assert 0.95 <= estimated_tokens(Chat((Message.of("user", text),))) / max(counts) <= 1.6
