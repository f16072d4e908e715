import gzip
import resource
from pathlib import Path

import pytest

from harness import shunter, shunter_json

JOB = """
name = "judged"
command = ["${ONLY_ON_THE_CLUSTER}/train"]
[sanity]
expect = ['^done$']
[metrics.speed]
pattern = '^speed: (\\S+)'
reference = 500
tolerance = 0.05
"""


@pytest.fixture(autouse=True)
def job(in_scratch_folder):
    Path("job.toml").write_text(JOB)


def test_logs_are_one_run_and_need_no_last_newline():
    Path("out").write_bytes(
        b"\xff\xfe\x00\x01junk\0\0\0\0\0\0\n55: [default0]:speed: 470\0\0\r\n[1,0]<stdout>:speed: 480"
    )
    (case,) = shunter_json("judge", "job.toml", "out", "-", input="done")["cases"]
    assert (case["verdict"], case["metrics"]["speed"]["value"], case["metrics"]["speed"]["samples"]) == ("pass", 475, 2)


@pytest.mark.parametrize(
    ("log", "code", "reason"),
    [
        ("speed: 500\ndone\n", 1, "exit status is 1"),
        ("done\n", 0, "speed is missing"),
        ("speed: 500\nspeed: nan\nspeed: 500\ndone\n", 0, "stdin:2"),
        ("speed: 474\ndone\n", 0, "at least 475"),
        ("speed: 500\n", 0, "'^done$'"),
    ],
)
def test_what_other_runners_pass_fails(log, code, reason):
    report = shunter_json("judge", "job.toml", "-", "--exit-code", code, input=log, status=1)
    (only,) = report["cases"][0]["reasons"]
    assert report["verdict"] == "fail"
    assert reason in only


def test_a_log_that_cannot_be_read_is_no_verdict():
    Path("wide.log").write_text("speed: 500\n", encoding="utf-16")
    Path("packed.log").write_bytes(gzip.compress(b"speed: 500\n"))
    for log, message in (
        ("absent.log", "No such file"),
        (".", "Is a directory"),
        ("wide.log", "UTF-16"),
        ("packed.log", "zcat"),
    ):
        assert message in shunter("judge", "job.toml", log, status=2).stderr


def test_a_matrix_matters_only_where_it_changes_the_criteria():
    log = "speed: 500\ndone\n"
    Path("job.toml").write_text(JOB + "[matrix]\nresources.nodes = [1, 2]\n")
    shunter("judge", "job.toml", "-", input=log)
    Path("job.toml").write_text(JOB + "[matrix]\nmetrics.speed.reference = [500, 900]\n")
    assert "--set" in shunter("judge", "job.toml", "-", input=log, status=2).stderr
    shunter("judge", "job.toml", "-", "--set", "metrics.speed.reference=900", input=log, status=1)


@pytest.mark.release
def test_a_line_larger_than_memory_is_streamed():
    def little_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (32 << 20, 32 << 20))

    shunter("judge", "job.toml", "-", input="x" * (100 << 20) + "\nspeed: 500\ndone", preexec_fn=little_memory)


def test_a_reference_from_history_is_not_passed_in_silence():
    options = ("--set", "metrics.speed.reference=history")
    (case,) = shunter_json("judge", "job.toml", "-", *options, input="speed: 1\ndone\n")["cases"]
    assert case["notes"] == ["speed follows history, which only 'shunter run' judges"]
