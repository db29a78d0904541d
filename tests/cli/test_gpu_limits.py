"""A whole process on a GPU whose runtime fails one call, be it at the start or in the check of a scan.

tests/gpu_limits does the same to every kind of job, once the device has started.
"""

import itertools

import pytest
from harness import exact_output, run


@pytest.mark.parametrize("rocm", ["6", "7"])
def test_a_failed_call_gives_the_right_bytes_or_an_error(rocm, docs, queries):
    search = ["batch", "docs.npy", "-q", "queries.npy", "--device", "emulator32", "--threads", 1]
    expected = exact_output(docs, queries)
    statuses = []
    for call in itertools.count(1):
        env = {"HRXDB_EMULATOR_ROCM": rocm, "HRXDB_EMULATOR_FAILING_CALL": str(call)}
        outcome = run(*search, env=env, status=None)
        if not outcome.stderr.startswith("emulator: this call fails"):
            break
        assert (outcome.status, outcome.text) in [(0, expected), (3, "")], (call, outcome.stderr)
        assert "failed a test" not in outcome.stderr
        statuses.append(outcome.status)
    assert statuses.count(3) > 50
