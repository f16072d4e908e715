"""The first cause in the logs of real failures, read in place from SHUNTER_CORPUS."""

import pytest

from harness import corpus, shunter_json, write_job


def cause_in(log):
    return shunter_json("judge", write_job(["true"]), log, "--exit-code", 1, status=1)["cases"][0]["cause"]


@pytest.mark.parametrize(
    ("name", "kind", "rank", "line"),
    [
        ("fail-oom.log", "out-of-memory", 2, 168),
        ("fail-oom-175b.log", "out-of-memory", None, 1379),
        ("fail-nccl-timeout.log", "nccl-timeout", 3, 21),
        ("fail-nccl-invalid-usage.log", "nccl-invalid-usage", 34, 246),
    ],
)
def test_a_failure(name, kind, rank, line):
    cause = cause_in(corpus(f"logs/{name}"))
    assert (cause["kind"], cause["rank"], cause["line"]) == (kind, rank, line)


def test_healthy_logs_have_no_cause():
    logs = sorted(corpus("logs").glob("megatron-*.log"))
    assert logs
    assert [cause_in(log) for log in logs] == [None] * len(logs)
