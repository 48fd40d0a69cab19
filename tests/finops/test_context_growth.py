import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from otel_cpt.analysis.context_growth import Calls, context_growth


def growth(processed, *, conversation=None, start=None, cached=None, rate=1.0):
    """Calls of one second with 10 output tokens. A fresh token costs `rate`, a cached one a tenth of it."""
    processed, count = np.array(processed, float), len(processed)
    cached = np.array(cached or [0] * count, float)
    start = np.array(start or range(count))
    conversation = np.array(conversation or [0] * count, np.uint64)
    cached_usd = cached * rate / 10
    input_usd = cached_usd + (processed - cached) * rate
    calls = Calls(
        conversation, start, start + 1, processed, np.full(count, 10.0), cached, cached_usd, input_usd
    )
    return context_growth(calls), input_usd


def test_rereading_ends_when_the_context_is_compacted():
    found, _ = growth([100, 1_110, 1_120, 300, 360, 370])
    assert found.added.tolist() == [0, 1_000, 0, 0, 50, 0]
    assert found.cost.tolist() == approx([0, 2_000, 0, 0, 100, 0])


def test_another_conversation_or_a_parallel_call_is_no_growth():
    assert not growth([100, 5_000], conversation=[1, 2])[0].added.any()
    assert not growth([100, 5_000], start=[0, 0])[0].added.any()


def test_an_unpriced_call_makes_only_its_own_conversation_unknown():
    found, _ = growth(
        [100, 210, 220, 100, 210], conversation=[1, 1, 1, 2, 2], rate=np.array([1, 1, np.nan, 1, 1])
    )
    assert np.isnan(found.cost[1])
    assert found.cost[4] == approx(100)


@given(st.lists(st.tuples(st.integers(0, 10**5), st.floats(0, 1)), min_size=1, max_size=30))
def test_reading_never_costs_more_than_all_input(calls):
    found, input_usd = growth([size for size, _ in calls], cached=[int(size * hit) for size, hit in calls])
    assert (found.cost > -1e-6).all()
    assert found.cost.sum() <= input_usd.sum() + 1e-6
