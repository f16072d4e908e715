import bz2
import gzip
import lzma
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


def little_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (32 << 20, 32 << 20))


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
        ("speed: 512,7\ndone\n", 0, "has a decimal comma"),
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
    Path("unmarked.log").write_text("speed: 500\n", encoding="utf-16-be")
    Path("log.xz").write_bytes(lzma.compress(b"speed: 500\n"))
    Path("log.bz2").write_bytes(bz2.compress(b"speed: 500\n", compresslevel=1))
    Path("packed.log").write_bytes(gzip.compress(b"speed: 500\n"))
    for log, message in (
        ("absent.log", "No such file"),
        (".", "Is a directory"),
        ("wide.log", "UTF-16"),
        ("unmarked.log", "UTF-16"),
        ("packed.log", "zcat"),
        ("log.xz", "xzcat"),
        ("log.bz2", "bzcat"),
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
    shunter("judge", "job.toml", "-", input="x" * (100 << 20) + "\nspeed: 500\ndone", preexec_fn=little_memory)


def test_a_reference_from_history_is_not_passed_in_silence():
    options = ("--set", "metrics.speed.reference=history")
    (case,) = shunter_json("judge", "job.toml", "-", *options, input="speed: 1\ndone\n")["cases"]
    assert case["notes"] == ["speed follows history, which only 'shunter run' judges"]


@pytest.mark.parametrize("log", ["\ufeffspeed: 500\r\ndone\r\n", "done\n\ufeff0: speed: 500 \t\n", "speed: 500\rdone"])
def test_the_way_of_saving_a_log_changes_nothing(log):
    Path("out").write_bytes(log.encode())
    assert shunter_json("judge", "job.toml", "out")["cases"][0]["metrics"]["speed"]["value"] == 500


@pytest.mark.parametrize("number", ["512,7", "1,234.5", "5.2E+02"])
def test_a_number_that_the_pattern_cuts_short_is_noted(number):
    options = ("--set", "metrics.speed.pattern=speed: ([0-9.]+)", "--set", "metrics.speed.reference=1")
    log = f"speed: 500, fine\nspeed: {number}, fine\ndone\n"
    (note,) = shunter_json("judge", "job.toml", "-", *options, input=log)["cases"][0]["notes"]
    assert f"at stdin:2, which has {number};" in note


def test_a_nan_after_a_blank_is_not_passed_over():
    options = ("--set", "metrics.speed.pattern=speed ([0-9.]+)")
    shunter("judge", "job.toml", "-", *options, input="speed 500\nspeed info\ndone\n")
    report = shunter_json("judge", "job.toml", "-", *options, input="speed 500\nspeed nan\ndone\n", status=1)
    assert "speed is 'nan' at stdin:2" in report["cases"][0]["reasons"][0]


def test_rules_that_are_not_here_are_not_left_out_in_silence():
    log = "speed: 500\ndone\n"
    assert "typo.toml" in shunter("judge", "job.toml", "-", "--rules", "typo.toml", input=log, status=2).stderr
    Path("job.toml").write_text("rules = ['/far/away.toml']" + JOB)
    assert "there is no /far/away.toml here" in shunter("judge", "job.toml", "-", input=log).stderr


@pytest.mark.release
def test_an_endless_line_is_refused():
    said = shunter("judge", "job.toml", "/dev/zero", status=2, preexec_fn=little_memory).stderr
    assert "/dev/zero:1: the line is longer than the limit of 256 MiB" in said


def test_a_tolerance_that_looks_like_a_percentage_is_warned_of():
    options = ("--set", "metrics.speed.better=lower", "--set", "metrics.speed.tolerance=5")
    said = shunter("judge", "job.toml", "-", *options, input="speed: 2000\ndone\n").stderr
    assert "the tolerance of speed is 500%" in " ".join(said.split())
