"""Set-up, skips, limits, retries and control of runs on this machine."""

import json
import os
import pty
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, SHUNTER, environment, log_of, run_case, shunter, shunter_json, wait_until, write_job
from slurm_jobs import HELD, cases_of, record_of, start, wait_for_ranks


def job_with_setup(script):
    step = json.dumps(["sh", "-c", f"echo >> attempts; {script}", "sh", "${output}"])
    return write_job(["cat", "${setup.data}"], f"setup_dir = '{Path.cwd()}/made'\nsetup.data.command = {step}", ranks=1)


def test_a_set_up_step_runs_once_among_concurrent_callers():
    job = job_with_setup('echo first > "$1"; until [ -e go ]; do sleep 0.02; done; echo second >> "$1"')
    maker = subprocess.Popen([SHUNTER, "run", job], env=environment(), stdout=subprocess.PIPE)
    wait_until(Path("attempts").exists)
    waiter = start("run", job)
    wait_until(lambda: "Waiting for another shunter" in Path("said").read_text())
    Path("go").touch()
    assert log_of(cases_of(waiter, 0)[0]).endswith("0: first\n0: second\n")
    assert b"0: second" in maker.communicate()[0]
    run_case(job)
    assert Path("attempts").read_text() == "\n"


@pytest.mark.parametrize(("script", "why"), [('echo half > "$1"; exit 3', "status 3"), ("true", "made nothing")])
def test_a_failed_set_up_step_leaves_nothing(script, why):
    job = job_with_setup(script)
    assert "to be run once" in shunter("run", job, "--dry-run").stdout
    assert why in run_case(job, status=1)["reasons"][0]
    assert Path("attempts").read_text() == "\n"
    assert [path.suffix for path in Path("made").rglob("*") if path.is_file()] == [".lock"]


def test_skips_do_not_fail_a_call_unless_nothing_ran():
    skipped = write_job(["no-such-program"], "require = 'node.gpu == \"mi300a\"'", path="skipped.toml")
    report = shunter_json("run", skipped, write_job(["true"]), "--junit", "junit.xml")
    assert [case["verdict"] for case in report["cases"]] == ["skip", "pass"]
    assert "<skipped" in Path("junit.xml").read_text()
    said = shunter("run", skipped, status=1).stdout
    assert "mi300a" in said and "Nothing ran" in said
    assert "mi300a" in shunter("run", skipped, "--dry-run", status=1).stdout
    assert "--junit" in shunter("run", "job.toml", "--junit", "no/folder.xml", status=2).stderr


def test_a_silent_job_is_ended():
    case = run_case(write_job("sleep 300", "launch.stall_limit = '0.3s'"), status=1)
    assert (case["reasons"], case["cause"]["kind"]) == (["the job stalled: no output for 0.3s"], "stall")


def test_chatter_is_not_progress_once_the_job_says_what_is():
    job = write_job("echo step 1; while :; do echo still here; sleep 0.1; done", ranks=1)
    for limit in ("1s", "4s", "16s", "64s"):  # until the rank begins within it
        case = run_case(job, "--set", "launch.progress=step", "--set", f"launch.stall_limit={limit}", status=1)
        if "no output" not in case["reasons"][0]:
            break
    assert case["reasons"] == [f"the job stalled: no line with 'step' for {limit}"]


def test_the_first_cause_has_its_rank_node_and_line_but_no_secret():
    script = 'if [ $RANK = 1 ]; then echo; echo "CUDA out of memory, $HF_TOKEN"; exit 1; fi; sleep 300'
    case = run_case(write_job(script, "env.HF_TOKEN = '${HF_TOKEN}'"), env={"HF_TOKEN": "hunter2"}, status=1)
    cause = case["cause"]
    assert (cause["kind"], cause["rank"]) == ("out-of-memory", 1)
    assert log_of(case).splitlines()[cause["line"] - 1] == "1: CUDA out of memory, hunter2"
    assert cause["node"] == json.loads(Path(case["dir"], "started.json").read_text())["nodes"][0]
    assert case["reasons"][0].startswith("first cause: out of memory on the GPU, at rank 1, node ")
    assert "hunter2" not in json.dumps(record_of(case))


@pytest.mark.parametrize(
    ("line", "attempts"), [("CUDA error: uncorrectable ECC error encountered", 3), ("CUDA out of memory", 1)]
)
def test_only_infrastructure_failures_are_retried(line, attempts):
    case = run_case(write_job(f"echo {line}; exit 1", "launch.retries = 2", ranks=1), status=1)
    assert len(list(Path().glob("shunter-runs/*/result.json"))) == attempts == len(case["notes"]) + 1


def test_a_site_adds_signatures_of_its_own():
    Path("signs.toml").write_text("[lustre]\npatterns = ['client (\\S+) was evicted']\ninfrastructure = true")
    script = "if [ ! -e once ]; then touch once; echo client n7 was evicted; exit 1; fi"
    job = write_job(script, "launch.retries = 1\nlaunch.signatures = ['${job_dir}/signs.toml']", ranks=1)
    assert "an earlier attempt ended in lustre" in run_case(job)["notes"][0]
    Path("signs.toml").write_text("[lustre]\npattern = ['x']")
    assert "signs.toml:2: unknown key 'pattern'" in shunter("run", job, status=2).stderr


def test_judge_names_a_cause_in_files_and_streams_but_not_for_a_slow_run():
    job = write_job(["true"], "[metrics.speed]\npattern = 'speed: (\\S+)'\nmin = 5")
    Path("log").write_text("speed: 1\n 3: loss: NaN\n")
    for log in ("log", "-"):
        (case,) = shunter_json("judge", job, log, "--exit-code", 1, input=Path("log").read_text(), status=1)["cases"]
        assert (case["cause"]["kind"], case["cause"]["rank"], case["cause"]["line"]) == ("nan-loss", 3, 2)
    assert shunter_json("judge", job, "log", status=1)["cases"][0]["cause"] is None


def test_status_logs_cancel_and_wait_know_a_local_run():
    run = start("run", write_job("echo hello; " + HELD, ranks=1))
    wait_for_ranks(1)
    wait_until(lambda: "hello" in shunter("logs").stdout)
    assert shunter_json("status")["runs"][0]["state"] == "running"
    follower = subprocess.Popen([SHUNTER, "logs", "-f"], env=environment(), stdout=subprocess.PIPE)
    shunter("cancel")
    (case,) = shunter_json("wait", "--junit", "junit.xml", status=1)["cases"]
    assert [case] == cases_of(run, 1)
    assert case["reasons"] == ["the run was cancelled"]
    assert "<failure" in Path("junit.xml").read_text()
    assert follower.communicate()[0].count(b"0: hello\n") == 1
    assert "Already ended" in shunter("cancel", case["dir"]).stdout
    assert "is not a run" in shunter("logs", "4711", status=2).stderr


def test_wait_closes_a_local_run_whose_shunter_was_killed():
    run = start("run", write_job(HELD, ranks=1))
    wait_for_ranks(1)
    run.kill()
    run.communicate()
    assert shunter_json("wait", status=1)["cases"][0]["reasons"] == ["shunter was killed before the run ended"]
    Path("go").touch()


def test_progress_has_an_eta():
    script = "for i in $(seq 900); do echo iteration $i/ 1000; [ -e go ] && break; sleep 0.1; done"
    screen, terminal = pty.openpty()
    with subprocess.Popen([SHUNTER, "run", write_job(script), "-q"], env=environment(), stdout=terminal):
        shown = []
        wait_until(lambda: shown.append(os.read(screen, 1000)) or b"/1000, ETA " in b"".join(shown))
        Path("go").touch()
    os.close(screen)
    os.close(terminal)


def test_the_tuner_gets_a_copy_of_its_table_and_the_digest():
    Path("table.conf").write_text("allreduce,0,65536,tree,ll,-1,-1,-1\n")
    job = write_job("env | grep TUNER", "tuner = { table = 'table.conf', record = true }", ranks=1)
    done = shunter("run", job, "--json", env={"NCCL_TUNER_PLUGIN": "other", "NCCL_PROTO": "Simple"})
    (case,) = json.loads(done.stdout)["cases"]
    seen = dict(line.removeprefix("0: ").split("=", 1) for line in log_of(case).splitlines() if "TUNER" in line)
    assert seen.pop("SHUNTER_TUNER_DIGEST") in Path(case["dir"], "launch.json").read_text()
    assert seen == {
        "NCCL_TUNER_PLUGIN": str(BUILD / "lib/libnccl-tuner-shunter.so"),
        "NCCL_TUNER_CONFIG_FILE": f"{case['dir']}/tuner/table.conf",
        "NCCL_TUNER_PLUGIN_SAVE_REQUESTS": "TRUE",
        "NCCL_TUNER_TUNING_FILE": f"{case['dir']}/tuner/requests.csv",
    }
    assert Path(seen["NCCL_TUNER_CONFIG_FILE"]).read_bytes() == Path("table.conf").read_bytes()
    assert "displaces NCCL_TUNER_PLUGIN=other" in done.stderr
    assert "1 rule of the table can never apply" in done.stderr
    assert (
        "NCCL_TUNER"
        not in shunter("run", job, "--set", "tuner.table=", "--set", "tuner.record=false", "--dry-run").stdout
    )
    Path("table.conf").write_text("\nalreduce,0,1,tree,ll,-1,-1,-1\n")
    assert "table.conf:2" in shunter("run", job, status=2).stderr
