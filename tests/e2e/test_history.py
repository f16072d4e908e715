"""Listing runs, the index under them, and what survives accidents."""

import csv
import io
import json
import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest

from harness import SHUNTER, call, environment, run_case, shunter, shunter_json, wait_until
from run_records import RELEASED, rate_job, write_record

RUNS = Path("shunter-runs")
INDEX = RUNS / ".shunter-index/index-1.sqlite"


def values(*options):
    return [run["metrics"]["rate"]["value"] for run in shunter_json("history", *options, env={"TZ": "UTC"})["runs"]]


def settle():
    """Until a query finds the index current, and so leaves it alone."""

    def is_left_alone():
        before = INDEX.exists() and (INDEX.stat().st_ino, INDEX.stat().st_mtime_ns)
        shunter("history")
        return before == (INDEX.stat().st_ino, INDEX.stat().st_mtime_ns)

    wait_until(is_left_alone)


def test_filters_combine():
    write_record(RUNS, 0, 1, {"task": "sft"})
    write_record(RUNS, 23, 2, {"task": "sft", "size": "8b"}, site="lab")
    write_record(RUNS, 24, 3, {"size": "8b"}, verdict="fail")
    write_record(RUNS, 48, 4, job="other", name="other[n=2]")
    assert values() == [4, 3, 2, 1]
    assert values("--job", "test", "--verdict", "pass") == [2, 1]
    assert values("--case", "other[n=2]") == [4]
    assert values("--label", "task=sft", "--label", "size=8b") == [2]
    assert values("--since", "2024-01-01T23:00", "--until", "2024-01-02") == [3, 2]
    assert values("--until", "2024-01-02T00:30:00+01:00") == [2, 1]
    Path("site.toml").write_text('name = "lab"')
    assert values("--site", "site.toml") == [2]
    cut = shunter_json("history", "--label", "family=gpt", "--limit", "2")
    assert [run["job"] for run in cut["runs"]] == ["other", "test"] and cut["more"]
    assert "did you mean 'other'?" in shunter("history", "--job", "otter").stdout


def test_the_table_has_a_sparkline_and_names_a_shift():
    folders = [write_record(RUNS, i, value) for i, value in enumerate([500, 502, 499, 501, 500, 450, 451, 449, 450])]
    text = shunter("history").stdout
    assert "█████▁▁▁▁" in text
    assert f"rate fell by 10.0% at run {folders[5].name}" in " ".join(text.split())
    assert max(map(len, text.splitlines())) <= 80
    assert [shift["run"] for shift in shunter_json("history")["shifts"]] == [folders[5].name]


def test_names_stay_text_in_sql_csv_and_the_terminal():
    name = "=cmd|'x'!A1,\"; DROP TABLE folders; --\x1b[2J"
    write_record(RUNS, 0, -5, job=name, site="@lab", reasons=["+1\nline"])
    assert values("--job", name) == [-5]
    assert values("--job", "' OR 1=1 --") == []
    assert "\x1b" not in shunter("history").stdout
    (row,) = csv.DictReader(io.StringIO(shunter("history", "--csv").stdout))
    assert row["job"] == "'" + name.replace("\x1b", "?")
    assert (row["site"], row["reason"], row["value"]) == ("'@lab", "'+1 line", "-5")


def test_folders_that_come_and_go_by_other_means_are_noticed():
    first, second = write_record(RUNS, 0, 1), write_record(RUNS, 1, 2)
    settle()
    shutil.move(write_record("elsewhere", 2, 3), RUNS)
    shutil.rmtree(first)
    assert values() == [3, 2]

    late = RUNS / "late"
    late.mkdir()
    (RUNS / "notes.txt").write_text("not a run")
    settle()
    (late / "job.toml").touch()
    assert shunter_json("history")["unfinished"] == 1
    shutil.copy(write_record("elsewhere", 3, 4) / "result.json", late)
    listed = shunter_json("history")
    assert listed["unfinished"] == 0 and listed["runs"][0]["dir"] == str(late.resolve())

    record = second / "result.json"
    record.write_text(record.read_text().replace('"verdict": "pass"', '"verdict": "fail"'))
    assert values("--verdict", "pass") == [4, 3]
    assert values("--verdict", "fail") == [2]


def test_a_query_reads_only_the_records_that_it_lists():
    old = write_record(RUNS, 0, 1)
    for hour in (1, 2):
        write_record(RUNS, hour, 2)
    settle()
    (old / "result.json").write_text("broken")
    assert shunter_json("history", "--limit", "1")["skipped"] == []
    assert len(shunter_json("history", "--limit", "1", "--rebuild")["skipped"]) == 1


@pytest.mark.parametrize("damage", ["junk", "cut", "empty", "pages", "foreign"])
def test_a_damaged_index_is_rebuilt_with_a_note(damage):
    write_record(RUNS, 0, 1)
    shunter("history")
    good = INDEX.read_bytes()
    assert good[18:20] == b"\1\1"  # not WAL
    damaged = {"junk": b"junk" * 999, "cut": good[:9000], "pages": good[:4096] + b"\xff" * (len(good) - 4096)}
    INDEX.write_bytes(damaged.get(damage, b""))
    if damage == "foreign":
        with closing(sqlite3.connect(INDEX)) as other:
            other.execute("CREATE TABLE listing(other)")
    done = shunter("history", "--json")
    assert "has been rebuilt" in done.stderr and len(json.loads(done.stdout)["runs"]) == 1
    assert shunter("history").stderr == ""


def test_damaged_and_newer_records_are_named_skipped_and_kept():
    good = write_record(RUNS, 0, 1)
    whole = (good / "result.json").read_text()
    faults = {"cut": whole[:200], "empty": "", "list": "[]", "deep": "[" * 100000, "bare": '{"format": 1}'}
    faults |= {"date": whole.replace("2024-01-01", "2024-02-30"), "newer": '{"format": 2}'}
    for name, text in faults.items():
        (RUNS / name).mkdir()
        (RUNS / name / "result.json").write_text(text)
    for _ in range(2):
        done = shunter("history", "--json")
        assert len(json.loads(done.stdout)["runs"]) == 1
        assert all(f"{name}/result.json: the record" in done.stderr for name in faults)
    assert all((RUNS / name / "result.json").read_text() == text for name, text in faults.items())
    refusal = shunter("history", "diff", good, "newer", status=2).stderr
    assert "newer format 2" in refusal and "use a newer shunter" in refusal
    (RUNS / "cut/result.json").write_bytes(b"\xef\xbb\xbf" + whole.replace("\n", "\r\n").encode())
    assert values() == [1, 1]


def test_folders_of_the_first_release_open_whole():
    shutil.copytree(RELEASED, RUNS)
    failed, passed = shunter_json("history", "--label", "family=gpt")["runs"]
    assert (failed["verdict"], failed["exit_code"], passed["verdict"], passed["nodes"]) == (
        "fail",
        3,
        "pass",
        ["node1"],
    )
    assert passed["metrics"]["rate"] == {
        "value": 500, "unit": "tokens/s", "samples": 3, "reference": 500, "min": 475, "max": None
    }  # fmt: skip
    short_names = [line.split()[0] for line in shunter("history").stdout.splitlines()[2:4]]
    diff = shunter("history", "diff", *short_names).stdout
    assert "bind.mem: preferred -> none" in diff and "rank 0 mem_policy: preferred -> none" in diff
    page = shunter("report", passed["dir"], "--html", "-").stdout
    assert all(part in page for part in ("rate per step", "rate over history", "A square is a CPU"))


def test_diff_shows_what_differed_and_nothing_else():
    job = rate_job(rest="env.RATE = '100'")
    a, b = run_case(job)["dir"], run_case(job, "--set", "env.RATE=90", "--set", "labels.new=1")["dir"]
    record = json.loads(Path(b, "result.json").read_text())
    record["nodes"], record["versions"]["gpu_driver"] = ["n7"], "999.1"
    Path(b, "result.json").write_text(json.dumps(record))
    diff = shunter_json("history", "diff", a, b)
    assert {each["key"]: each["b"] for each in diff["differences"]} == {
        "nodes": "n7", "gpu_driver": "999.1", "env.RATE": "90", "labels.new": 1
    }  # fmt: skip
    assert diff["metrics"]["rate"]["ratio"] == 0.9
    assert "are the same" in shunter("history", "diff", a, a).stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--since", "2024-02-30"], "is not a date"),
        (["--since", "2024-02-02", "--until", "2024-01-01"], "swap them"),
        (["--verdict", "good"], "pass or fail"),
        (["--label", "llama"], "NAME=VALUE"),
        (["--out", "missing"], "no such folder"),
        (["diff", "nothing", "2024"], "there is no run 'nothing'"),
        (["diff", "2024", "2024"], "fits 2 runs"),
    ],
)
def test_bad_usage(options, message):
    write_record(RUNS, 0)
    write_record(RUNS, 1)
    assert message in shunter("history", *options, status=2).stderr


def test_no_runs_is_no_error_and_leaves_nothing():
    assert "No run has finished" in shunter("history").stdout
    assert os.listdir() == []


@pytest.mark.release
def test_32_runs_that_finish_at_once_are_all_on_record():
    for hour in range(5):
        write_record(RUNS, hour)
    job = rate_job('reference = "history"', program="exec <gate; touch ready.$N; cat; echo rate: 500")
    os.mkfifo("gate")
    gate = os.open("gate", os.O_RDWR)
    command = [SHUNTER, "run", job, "--json", "--set", "launch.launcher=none", "--set"]
    runs = [
        subprocess.Popen([*command, f"env.N={n}"], env=environment(), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        for n in range(32)
    ]
    try:
        wait_until(lambda: len(list(Path().glob("ready.*"))) == 32)
    finally:
        os.close(gate)
    cases = [json.loads(run.communicate()[0])["cases"][0] for run in runs]
    assert all(
        (case["verdict"], case["notes"], case["metrics"]["rate"]["reference"]) == ("pass", [], 500) for case in cases
    )
    assert {run["dir"] for run in shunter_json("history")["runs"]} >= {case["dir"] for case in cases}


def assert_all_results_are_listed():
    done = shunter("history", "--json")
    assert done.stderr == ""
    assert len(json.loads(done.stdout)["runs"]) == len(list(RUNS.glob("*/result.json")))


@pytest.mark.release
@pytest.mark.parametrize("size", [0, 1500, 4096, 20000])
def test_a_write_that_ends_at_any_byte_leaves_nothing_to_trip_on(size):
    """A limit on the size of files makes a run's writes fail, and kills a query with no clean-up."""

    def limit():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    write_record(RUNS, 0)
    shunter("history")
    write_record(RUNS, 1)
    shunter("history", preexec_fn=limit, status=-signal.SIGXFSZ)
    assert list(INDEX.parent.glob("*.partial"))
    shunter("run", rate_job('reference = "history"', "env.RATE = '500'"), preexec_fn=limit, status=None)
    assert_all_results_are_listed()


@pytest.mark.release
def test_kill_at_any_moment_leaves_nothing_to_trip_on():
    job = rate_job('reference = "history"', "env.RATE = '500'")
    start = time.monotonic()
    shunter("run", job)
    whole = time.monotonic() - start
    for step in range(24):  # wherever the signal lands, the same must hold
        run = subprocess.Popen([SHUNTER, "run", job], env=environment(), stdout=subprocess.DEVNULL)
        time.sleep(whole * step / 20)
        run.kill()
        run.wait()
        assert_all_results_are_listed()


def test_a_full_disk_loses_no_result_and_still_answers():
    if call("unshare", "-rm", "mount", "-t", "tmpfs", "none", ".", status=None).returncode != 0:
        pytest.skip("no file system can be mounted here")
    job = rate_job(rest="env.RATE = '500'")
    script = f"""
        mkdir disk && mount -t tmpfs -o size=512k none disk
        "$0" run {job} --out disk/runs
        cat /dev/zero >disk/ballast
        "$0" run {job} --out disk/runs; echo $? >status
        "$0" history --out disk/runs --json >full.json 2>full.txt
        rm disk/ballast
        find disk -name '*.partial' >leftovers
        "$0" history --out disk/runs --json >after.json 2>after.txt
    """
    call("unshare", "-rm", "sh", "-c", script, SHUNTER)
    assert Path("status").read_text() != "0\n"
    assert "was not saved" in Path("full.txt").read_text()
    assert Path("leftovers").read_text() == Path("after.txt").read_text() == ""
    assert [len(json.loads(Path(name).read_text())["runs"]) for name in ("full.json", "after.json")] == [1, 1]
