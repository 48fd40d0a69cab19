"""A short run of fuzzing.py. What a long run finds becomes a test of its own, beside the code at fault."""

import os

import pytest

from otel_cpt.store import temporary_ledger
from tests.operations import fuzzing

SEEDS = range(1000, 1030 if os.environ.get("CI") else 1003)


# Arrow prints this for a CSV row that is both ragged and not UTF-8, and then refuses the file as it should.
@pytest.mark.filterwarnings("ignore:.*Delimited.batches:pytest.PytestUnraisableExceptionWarning")
def test_damaged_input_is_refused_with_a_reason_or_derived():
    with temporary_ledger() as store:
        taken = sum(fuzzing.run(seed, store) for seed in SEEDS)
    assert 0.3 < taken / (25 * len(SEEDS)) < 0.95
