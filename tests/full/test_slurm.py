"""Runs on a real two-node Slurm with no accounting. It runs inside tests/support/with-slurm."""

import json
import re
import shutil
import signal
from pathlib import Path

import pytest

from harness import ROOT, SHUNTER, call, log_of, need, run_case, shunter, shunter_json, wait_until, write_job
from slurm_jobs import (
    HELD,
    SLURM,
    TIMED_OUT,
    all_text_under,
    calls_of,
    cases_of,
    queued,
    record_of,
    slurm_job,
    stand_ins,
    start,
    wait_for_ranks,
)
from slurm_lab import empty_queue, stopped_controller  # noqa: F401

SPEED = "[metrics.speed]\npattern = 'speed: (\\S+)'\nreduce = 'sum'"


def hosts_of(case):
    return [rank["host"] for rank in json.loads(Path(case["dir"], "placement.json").read_text())["ranks"]]


def beginning_of(case):
    return json.loads(Path(case["dir"], "started.json").read_text())


def test_tiny_gpt_trains_across_both_nodes_with_srun_and_torchrun():
    need("torchrun")
    options = ["--set", "resources.nodes=2", "--set", "resources.ranks_per_node=1", "--set", "slurm.gres=gpu:4"]
    options += ["--set", "env.GLOO_SOCKET_IFNAME=eth0", "--set", "env.OMP_NUM_THREADS=1"]  # the nodes share their cores
    cases = shunter_json("run", ROOT / "examples/tiny-gpt/job.toml", *SLURM, *options, timeout=900)["cases"]
    for case, launcher in zip(cases, ("srun", "torchrun"), strict=True):
        ranks = json.loads(Path(case["dir"], "placement.json").read_text())["ranks"]
        assert [(rank["host"], rank["launcher"]) for rank in ranks] == [("node1", launcher), ("node2", launcher)]
        assert case["metrics"]["throughput"]["value"] > 0


def test_ranks_get_their_variables_text_and_secrets_unchanged():
    words = ["", "two\nlines", "$(touch pwned)", "%j", "a'b\"c\\"]
    script = 'printf "%s\\0" "$@" "$ODD" > args.$RANK; test "$HF_TOKEN" = "$(cat token)" &&'
    script += " echo $RANK/$WORLD_SIZE $LOCAL_RANK/$LOCAL_WORLD_SIZE $MASTER_ADDR $CUDA_VISIBLE_DEVICES"
    Path("token").write_text("hunter2")
    rest = "slurm.gres = 'gpu:4'\nenv = { ODD = \"'\\n#SBATCH -N9\", HF_TOKEN = '${HF_TOKEN}' }"
    job = slurm_job(["sh", "-c", script, "sh", *words, "${job_id}"], rest, ranks=2)
    env = {"HF_TOKEN": "hunter2", "SBATCH_EXPORT": "NONE", "SLURM_LABELIO": 1, "SBATCH_OUTPUT": "/dev/null"}
    case = run_case(job, *SLURM, "--out", "r%j $x \"#'", "--set", 'name=a "b" #\'', env=env)
    began = beginning_of(case)
    assert sorted(re.findall(r"^\d: (.*)", log_of(case), re.M)) == [f"{r}/4 {r % 2}/2 node1 0,1,2,3" for r in range(4)]
    assert Path("args.3").read_text().split("\0")[:-1] == [*words, began["slurm_job"], "'\n#SBATCH -N9"]
    assert call("squeue", "-h", "-t", "all", "-o", "%j", "-j", began["slurm_job"]).stdout == 'a "b" #\'\n'
    assert began["nodes"] == ["node1", "node2"]
    assert {"kernel", "slurm"} <= set(began["versions"])
    assert "hunter2" not in all_text_under(case["dir"])


def test_a_failing_rank_is_named_with_its_node_and_ends_the_job():
    job = slurm_job("if [ $RANK = 3 ]; then echo CUDA out of memory >&2; exit 7; fi; sleep 300", ranks=2)
    case = run_case(job, *SLURM, status=1)
    assert [case["cause"][key] for key in ("kind", "rank", "node")] == ["out-of-memory", 3, "node2"]
    assert log_of(case).splitlines()[case["cause"]["line"] - 1] == "3: CUDA out of memory"
    assert (case["exit_code"], case["reasons"][1]) == (7, "rank 3 on node2 failed first: it exited with status 7")


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGHUP])
def test_a_run_outlives_its_shunter_its_job_file_and_slurms_memory(how):
    run = start("run", slurm_job(HELD + "echo speed: 2", SPEED), *SLURM)
    wait_for_ranks(2)
    run.send_signal(how)
    run.communicate()
    Path("job.toml").unlink()
    assert shunter_json("status")["runs"][0]["state"] == "running"
    Path("go").touch()
    wait_until(lambda: not queued())
    forgetful = stand_ins(squeue="echo 'slurm_load_jobs error: Invalid job id specified' >&2; exit 1")
    first = start("wait", env=forgetful)
    (case,) = shunter_json("wait", env=forgetful)["cases"]
    assert case["metrics"]["speed"]["value"] == 4
    assert cases_of(first, 0) == [case]
    assert record_of(case)["verdict"] == "pass"


def test_the_queue_is_shown_and_cancel_takes_a_job_out_of_it():
    job = slurm_job(["true"], "slurm.options = ['--hold']")
    shunter("run", job, *SLURM, "--detach")
    (run,) = shunter_json("status")["runs"]
    assert (run["state"], run["detail"]) == ("pending", "PENDING (JobHeldUser)")
    waiter = start("wait", run["slurm_job"])
    wait_until(lambda: "PENDING (JobHeldUser)" in Path("said").read_text())
    shunter("cancel", run["slurm_job"])
    assert cases_of(waiter, 1)[0]["reasons"] == ["the run was cancelled"]
    wait_until(lambda: not queued())


@pytest.mark.parametrize("how", ["cancel", "Ctrl-C", "scancel"])
def test_a_running_job_that_is_cancelled_never_passes(how):
    run = start("run", slurm_job("trap 'exit 0' TERM; " + HELD), *SLURM)
    wait_for_ranks(2)
    if how == "Ctrl-C":
        run.send_signal(signal.SIGINT)
    else:
        call(*([SHUNTER, "cancel"] if how == "cancel" else ["scancel", *queued()]))
    assert "cancelled" in cases_of(run, 1)[0]["reasons"][0].lower()
    wait_until(lambda: not queued())


def test_a_stopped_controller_is_ridden_out():
    shunter("run", slurm_job(HELD), *SLURM, "--detach")
    wait_for_ranks(2)
    with stopped_controller() as impatient:
        waiter = start("wait", env=impatient)
        wait_until(lambda: "Slurm does not answer" in Path("said").read_text())
        assert shunter_json("status", env=impatient)["runs"][0]["state"] == "unknown"
    Path("go").touch()
    assert cases_of(waiter, 0)[0]["verdict"] == "pass"


def test_a_step_that_finds_no_controller_is_tried_again():
    first_of_each_fails = """
        [[ $1 = --version ]] || ! mkdir "tried${*: -2:1}" 2>/dev/null || {
          echo "srun: error: Unable to confirm allocation for job 1: Socket timed out on send/recv operation" >&2
          exit 1
        }
        real "$@"
    """
    case = run_case(slurm_job("echo speed: 1", SPEED), *SLURM, env=stand_ins(srun=first_of_each_fails))
    assert (case["metrics"]["speed"]["value"], len(list(Path().glob("tried*")))) == (2, 2)


def test_a_job_whose_submission_timed_out_is_found_even_if_it_comes_late():
    """The controller reads the submission only after it has answered a first squeue without it."""
    env = stand_ins(
        sbatch=f"""(until [ -e asked ]; do sleep 0.05; done; real "$@") &>/dev/null &
            echo '{TIMED_OUT}' >&2; exit 1""",
        squeue='real "$@"; status=$?; touch asked; exit $status',
    )
    case = run_case(slurm_job("echo speed: 1", "slurm.confirm_limit = '10m'\n" + SPEED), *SLURM, env=env)
    assert (case["metrics"]["speed"]["value"], len(calls_of("sbatch"))) == (2, 1)


def test_a_job_that_comes_after_it_was_given_up_and_cancelled_runs_nothing():
    env = stand_ins(sbatch=f"echo '{TIMED_OUT}' >&2; exit 1")
    case = run_case(slurm_job(["touch", "ran"], "slurm.confirm_limit = '0.1s'"), *SLURM, env=env, status=1)
    assert "unconfirmed" in case["reasons"][0]
    shunter("cancel")
    call("sbatch", "--wait", Path(case["dir"], "job.sbatch"), status=143)
    assert not Path("ran").exists()


def test_sbatch_refuses_in_its_own_words():
    done = shunter("run", slurm_job(["true"], "slurm.partition = 'nowhere'"), *SLURM, status=2)
    assert "invalid partition specified: nowhere" in done.stderr


def test_the_preflight_names_the_node_that_lacks_a_path():
    script = Path("code/train.sh").resolve()
    script.parent.mkdir()
    script.write_text("touch ran")
    call("srun", "--nodelist=node2", "mount", "-t", "tmpfs", "none", script.parent)
    try:
        case = run_case(slurm_job(["sh", script]), *SLURM, status=1)
    finally:
        call("srun", "--nodelist=node2", "umount", script.parent)
    assert case["reasons"] == [f"the preflight failed on node2: {script}: No such file or directory"]
    assert not Path("ran").exists()


def test_the_preflight_counts_real_gpus():
    case = run_case(slurm_job(["true"], "slurm.gres = 'none'"), *SLURM, "--set", "node.gpus=99", status=1)
    assert re.fullmatch(
        r"the preflight failed on node1, node2: it has \d+ GPUs?, but node.gpus is 99", case["reasons"][0]
    )


def test_a_stall_ends_a_detached_job_and_its_ranks_may_save():
    job = slurm_job("trap 'echo saved; exit 0' TERM; sleep 300 & wait", "launch.grace = '20s'")
    for limit in ("3s", "12s", "48s"):  # until both ranks begin within it
        shunter("run", job, *SLURM, "--detach", "--set", f"launch.stall_limit={limit}")
        wait_until(lambda: not queued(), 180)
        (case,) = shunter_json("wait", status=1)["cases"]
        if log_of(case).count("saved") == 2:
            break
    assert case["reasons"] == [f"the job stalled: no output for {limit}"]
    assert shunter("logs", case["dir"]).stdout.count("saved") == 2


def test_a_node_failure_is_retried_as_a_new_job():
    run = start("run", slurm_job(f"[ -e second ] || {{ {HELD} }}", "launch.retries = 1", nodes=1), *SLURM)
    wait_for_ranks(1)
    Path("second").touch()
    node = call("squeue", "-h", "-o", "%N").stdout.strip()
    call("scontrol", "update", f"NodeName={node}", "State=DOWN", "Reason=test")
    try:
        (case,) = cases_of(run, 0)
    finally:
        Path("go").touch()
        call("scontrol", "update", f"NodeName={node}", "State=RESUME", status=None)  # it may be back by itself
        wait_until(lambda: call("sinfo", "-h", "-o", "%t %D").stdout == "idle 2\n", 180)
    assert "node failure" in case["notes"][0]
    assert len(list(Path().glob("shunter-runs/*/job.sbatch"))) == 2


def test_the_cap_on_jobs_in_flight():
    env = stand_ins(sbatch='ls shunter-runs/*/outcome.json 2>/dev/null | wc -l >> ended; real "$@"')
    job = slurm_job(["echo", "${n}"], "matrix.vars.n = [1, 2, 3]", nodes=1)
    shunter("run", job, *SLURM, "--max-jobs", 2, env=env)
    assert int(Path("ended").read_text().split()[2]) >= 1
    Path("ended").unlink()
    shutil.rmtree("shunter-runs")
    run = start("run", slurm_job("RANK=$MARK; " + HELD, "matrix.env.MARK = [1, 2]", nodes=1), *SLURM)
    wait_for_ranks(2)
    Path("go").touch()
    assert len(cases_of(run, 0)) == 2


def test_a_comparison_shares_one_job_and_keeps_its_order():
    job = write_job("echo $ARM >> order; echo speed: $ARM", "resources.time_limit = '10m'\n" + SPEED, ranks=1)
    shunter("compare", job, *SLURM, "--vary", "env.ARM=1,2", "--metric", "speed", "--repeat", 2, status=None)
    folders = list(Path("shunter-runs").glob("*/result.json"))
    (script,) = Path("shunter-runs").glob("*/job.sbatch")
    assert f"--time=00:{len(folders)}0:00" in script.read_text()
    assert Path("order").read_text().split() == re.findall(r"^export ARM=(\d)", script.read_text(), re.M)
    assert [json.loads(path.read_text())["verdict"] for path in folders] == ["pass"] * len(folders)
    assert len({beginning_of({"dir": path.parent})["slurm_job"] for path in folders}) == 1


def test_inside_an_allocation_it_is_used():
    job = write_job(["true"], "matrix.resources.nodes = [2, 1]")
    env = stand_ins(sbatch="exit 1")
    done = call("salloc", "-N2", "--exclusive", SHUNTER, "run", job, *SLURM, "--json", env=env)
    both, one = json.loads(done.stdout)["cases"]
    assert (hosts_of(both), hosts_of(one)) == (["node1", "node1", "node2", "node2"], ["node1", "node1"])
    assert beginning_of(both)["slurm_job"] == beginning_of(one)["slurm_job"]
    assert not calls_of("sbatch")


def test_an_existing_script_keeps_its_directives_signals_and_exit_status():
    Path("train.sbatch").write_text("""#!/bin/bash
#SBATCH -N2 --ntasks-per-node=2
#SBATCH --job-name=mine --output=mine.out
trap 'echo warned; touch go' USR1
echo "$SLURM_JOB_NAME $SLURM_NTASKS"
srun shunter-bind -- echo speed: 1
RANK=0; """ + HELD + "exit 5\n")  # fmt: skip
    Path("job.toml").write_text("name = 's'\nscript = 'train.sbatch'\n" + SPEED)
    run = start("run", "job.toml", *SLURM)
    wait_for_ranks(1)
    call("scancel", "--batch", "--signal=USR1", *queued())
    (case,) = cases_of(run, 1)
    assert (case["exit_code"], case["metrics"]["speed"]["value"]) == (5, 4)
    assert "mine 4\n" in log_of(case) and "warned\n" in log_of(case)
    assert log_of(case) in Path("mine.out").read_text()


def test_an_allocation_with_too_few_cpus_on_a_node_is_refused():
    job = slurm_job(["true"], ranks=2)
    assert "--ntasks-per-node=2" in call("salloc", "-N2", "-n4", SHUNTER, "run", job, *SLURM, status=2).stderr
    call("salloc", "-N2", "--ntasks-per-node=2", SHUNTER, "run", job, *SLURM)


def test_under_mpich_each_node_sees_the_gpus_that_slurm_gave_it():
    call("sbatch", "--nodelist=node1", "--gres=gpu:1", "--wrap", "RANK=0; " + HELD)
    wait_for_ranks(1)
    rest = "slurm = { gres = 'gpu:2', cpus_per_node = 2 }\nlaunch = { launcher = 'mpirun', program = 'mpirun.mpich' }"
    try:
        log = log_of(run_case(slurm_job("echo $(hostname) $CUDA_VISIBLE_DEVICES", rest), *SLURM))
    finally:
        Path("go").touch()
    assert sorted(re.findall(r"^\d: (node\d .*)", log, re.M)) == ["node1 1,2", "node2 0,1"]


def test_a_script_that_exports_nothing_can_still_bind_its_ranks():
    Path("a.sbatch").write_text("#!/bin/bash\n#SBATCH --export=NONE\nsrun shunter-bind -- /bin/echo speed: 1\n")
    Path("job.toml").write_text("name = 's'\nscript = 'a.sbatch'\n" + SPEED)
    assert run_case("job.toml", *SLURM)["metrics"]["speed"]["value"] == 1
