"""Long computations reach a cancellation point between forward passes, and a hook changes no result."""

import pytest

import motjuste
from motjuste.models.runtime import OnnxEncoder
from motjuste.utils.cancellation import CANCELLATION_HOOK

# Outside a server, this many sentences would be encoded in a thread pool.
TEXT = " ".join(f"It is {number} cats." for number in range(70))


@pytest.mark.parametrize(
    "compute",
    [lambda: motjuste.search("the * of ?"), lambda: motjuste.Suggester(lang="en").suggest_all(TEXT, top=1)],
    ids=["search", "suggest_all"],
)
def test_cancellation_point_precedes_every_forward_pass(monkeypatch, compute):
    expected = compute()
    events = []
    encode = OnnxEncoder.encode

    def record_and_encode(self, sequences, *arguments):
        events.append("encode")
        assert sum(map(len, sequences)) <= 320
        return encode(self, sequences, *arguments)

    monkeypatch.setattr(OnnxEncoder, "encode", record_and_encode)
    with CANCELLATION_HOOK.set(lambda: events.append("check")):
        assert compute() == expected
    preceding_events = [events[index - 1] for index, event in enumerate(events) if event == "encode"]
    assert len(preceding_events) > 2
    assert set(preceding_events) == {"check"}
