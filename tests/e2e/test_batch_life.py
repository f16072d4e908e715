"""The life of batch jobs and of the calls that made them, with stand-ins for Slurm's clients."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from harness import BIND, call, log_of, run_case, shunter, shunter_json, wait_until, write_job
from slurm_jobs import (
    PREFLIGHT,
    RUN_AT_ONCE,
    SLURM,
    TIMED_OUT,
    calls_of,
    cases_of,
    one_node,
    record_of,
    rendered,
    slurm_job,
    stand_ins,
    start,
)

TOKEN = "hf_0123456789abcdefghijklmnopqrstuvwxyz"
ONCE = "launch.launcher = 'none'\n"
THREE_CASES = ONCE + "matrix.env.N = [1, 2, 3]\n"


def listed(state):
    return f"echo '7|{state}|N/A|None|test|x'"


def answers(*scripts):
    """A squeue that gives these in turn, and the last from then on."""
    numbered = "".join(f"{n}) {script};; " for n, script in enumerate(scripts[:-1], 1))
    return f"case $(wc -l < stand-ins/squeue.calls) in {numbered} *) {scripts[-1]};; esac"


def verdicts(cases):
    return [case["verdict"] for case in cases]


def test_wait_judges_the_whole_call_of_a_killed_run():
    job = slurm_job("[ $N != 1 ] && touch ready && sleep 300", THREE_CASES, nodes=1)
    run = start("run", job)
    wait_until(Path("ready").exists)
    run.kill()
    run.communicate()
    for _ in range(2):
        cases = shunter_json("wait", status=1)["cases"]
        assert verdicts(cases) == ["fail"] * 3
        assert cases[0]["exit_code"] == 1 and "never began" in cases[2]["reasons"][0]


def test_wait_fails_for_cases_that_were_never_submitted():
    env = one_node(sbatch=f"{RUN_AT_ONCE}; kill -HUP $PPID")
    run = start("run", slurm_job(["true"], THREE_CASES, nodes=1), *SLURM, "--max-jobs=1", env=env)
    cases_of(run, 1)
    cases = shunter_json("wait", env=env, status=1)["cases"]
    assert verdicts(cases) == ["pass", "fail", "fail"]
    assert shunter_json("wait", cases[0]["dir"], env=env)["verdict"] == "pass"


def test_wait_gives_the_same_verdict_again_and_leaves_earlier_calls_out():
    env = one_node()
    bad, good = (slurm_job([word], ONCE, nodes=1, path=f"{word}.toml") for word in ("false", "true"))
    Path(bad).write_text(Path(bad).read_text().replace('"test"', '"bad"'))
    shunter("run", bad, good, *SLURM, "--detach", env=env)
    for _ in range(2):
        assert verdicts(shunter_json("wait", env=env, status=1)["cases"]) == ["fail", "pass"]
    shunter("run", good)
    assert verdicts(shunter_json("wait", env=env)["cases"]) == ["pass"]
    for path in Path().glob("shunter-runs/*/call.json"):  # as earlier releases left them
        path.unlink()
    assert len(shunter_json("wait", env=env, status=None)["cases"]) == 1


def test_wait_follows_a_call_that_is_still_going():
    run = start("run", slurm_job("touch ready; until [ -e go ]; do sleep 0.05; done", THREE_CASES, nodes=1))
    wait_until(Path("ready").exists)
    run.send_signal(signal.SIGSTOP)
    Path("said").unlink()
    waiter = start("wait")
    wait_until(lambda: Path("said").read_text())
    Path("go").touch()
    run.send_signal(signal.SIGCONT)
    assert cases_of(waiter, 0) == cases_of(run, 0)


def test_wait_judges_a_case_by_a_retry_that_begins_later():
    script = (
        "[ -e go ] && exit; touch ready; until [ -e go ]; do sleep 0.05; done; echo uncorrectable ECC error; exit 1"
    )
    run = start("run", slurm_job(script, ONCE + "launch.retries = 1", nodes=1))
    wait_until(Path("ready").exists)
    Path("said").unlink()
    waiter = start("wait")
    wait_until(lambda: Path("said").read_text())
    Path("go").touch()
    assert cases_of(waiter, 0) == cases_of(run, 0)


def test_the_runs_of_a_call_share_one_list_of_its_cases():
    shunter("run", slurm_job(["true"], THREE_CASES, nodes=1))
    lists = sorted(Path().glob("shunter-runs/*/call-cases.json"))
    assert [path.stat().st_nlink for path in lists] == [3] * 3
    shutil.rmtree(lists[0].parent)
    assert verdicts(shunter_json("wait", status=1)["cases"]) == ["fail", "pass", "pass"]


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        ('"format": 1', '"format": 2', "newer format 2"),
        ('"format": 1', '"format"', "damaged"),
        ('"pass"', "7", "damaged"),
    ],
)
def test_a_record_that_cannot_be_read_is_neither_believed_nor_written_over(old, new, why):
    record = Path(run_case(slurm_job(["true"], ONCE, nodes=1))["dir"], "result.json")
    text = record.read_text().replace(old, new)
    record.write_text(text)
    assert why in " ".join(shunter("wait", status=2).stderr.split())
    assert shunter_json("status")["runs"][0]["state"] == "unknown"
    assert record.read_text() == text


def test_no_part_of_a_secret_is_quoted_even_if_the_job_does_not_name_it():
    script = 'printf "$HF_TOKEN %020d FATAL %052d $HF_TOKEN\\n" 0 0; printf "%0225d $HF_TOKEN\\n" 0; exit 1'
    case = run_case(write_job(script, "sanity.forbid = ['FATAL']", ranks=1), env={"HF_TOKEN": TOKEN}, status=1)
    shunter("report", "--html", "report.html", status=None)
    assert TOKEN[:8] not in Path("report.html").read_text()
    assert case["cause"]["text"].endswith("0 ${HF_TOKEN}...")
    assert case["reasons"][-1].endswith(f": ${{HF_TOKEN}} {0:020} FATAL {0:052} ${{HF_TOKEN}}...")


@pytest.mark.parametrize("waiters", [{}, {"HF_TOKEN": "another-token"}])
def test_wait_quotes_only_a_log_that_the_job_found_free_of_secrets(waiters):
    env = one_node()
    rest = (
        ONCE + "sanity.forbid = ['memory']\nmetrics.m.pattern = 'memory (.*)'\nmatrix.env.SHOWN = ['HF_TOKEN', 'SHOWN']"
    )
    job = slurm_job("echo CUDA out of memory $(printenv $SHOWN); exit 1", rest, nodes=1)
    shunter("run", job, *SLURM, "--detach", env=env | {"HF_TOKEN": TOKEN})
    leaky, clean = shunter_json("wait", "--junit", "junit.xml", env=env | waiters, status=1)["cases"]
    assert (leaky["cause"]["kind"], leaky["cause"]["line"], leaky["cause"]["text"]) == ("out-of-memory", 1, None)
    assert TOKEN[:8] not in json.dumps(record_of(leaky)) + Path("junit.xml").read_text()
    assert clean["cause"]["text"] == "CUDA out of memory SHOWN"


def test_one_empty_answer_does_not_end_a_job():
    """The job runs during the fifth call, later than a verdict on the first would come."""
    late = f"SLURM_JOB_ID=7 bash shunter-runs/*/job.sbatch &>/dev/null; {listed('COMPLETED')}"
    env = one_node(sbatch="echo 7", squeue=answers("true", *[listed("PENDING")] * 3, late))
    run_case(slurm_job(["true"], ONCE, nodes=1), *SLURM, env=env)


@pytest.mark.parametrize("state", ["COMPLETING", "STAGE_OUT"])
def test_a_job_that_is_being_cleaned_up_may_yet_turn_out_cancelled(state):
    """The fourth answer after the job's end comes later than a job that is merely slow to leave is waited for."""
    squeue = f"""[ -e shunter-runs/*/outcome.json ] && echo >> asked
        if [[ -e asked && $(wc -l < asked) -ge 4 ]]; then {listed("CANCELLED")}; else {listed(state)}; fi"""
    env = one_node(sbatch="echo 7", squeue=squeue)
    shunter("run", slurm_job(["true"], ONCE, nodes=1), *SLURM, "--detach", env=env)
    waiter = start("wait", env=env)
    wait_until(lambda: state in Path("said").read_text())
    call("bash", *Path().glob("shunter-runs/*/job.sbatch"), env=env | {"SLURM_JOB_ID": 7})
    assert "Slurm ended the job: CANCELLED" in cases_of(waiter, 1)[0]["reasons"]


def test_a_slow_answer_may_yet_turn_a_job_out_cancelled():
    env = one_node(squeue=f"sleep 3.5; {listed('CANCELLED')}")
    case = run_case(slurm_job(["true"], ONCE, nodes=1), *SLURM, env=env, status=1)
    assert "Slurm ended the job: CANCELLED" in case["reasons"]


def test_status_tells_jobs_that_wait_from_those_that_run():
    shunter("run", slurm_job(["true"]), *SLURM, "--detach", env=one_node(sbatch="echo 7"))
    for squeue, state in [
        *((listed(held), "pending") for held in ("CONFIGURING", "REQUEUE_HOLD", "RESV_DEL_HOLD", "SPECIAL_EXIT")),
        (listed("SUSPENDED"), "running"),
        (f"{listed('REVOKED')}; {listed('TIMEOUT')}", "ended"),
    ]:
        assert shunter_json("status", env=stand_ins(squeue=squeue))["runs"][0]["state"] == state, squeue


@pytest.mark.parametrize(
    ("sbatch", "rest"),
    [
        ("echo '7;east'", ""),
        ("echo 'Submitted batch job 7 on cluster east'", ""),
        ("echo 'error: Connection forced closed by quiesce timeout' >&2; exit 1", "slurm.options = ['-M', 'east']"),
    ],
)
def test_a_job_on_another_cluster_is_looked_for_there(sbatch, rest):
    squeue = '[[ $1 != --clusters=east ]] || echo "7|PENDING|N/A|None|test|$(realpath shunter-runs/*/job.sbatch)"'
    env = one_node(sbatch=sbatch, squeue=squeue, scancel="true")
    shunter("run", slurm_job(["true"], rest), *SLURM, "--detach", env=env)
    shunter("cancel", env=env)
    assert calls_of("scancel") == ["--clusters=east 7"]


def test_so_is_one_that_its_own_script_sends_there():
    squeue = '[[ $1 != --clusters=east ]] || echo "7|PENDING|N/A|None|test|$(realpath shunter-runs/*/job.sbatch)"'
    env = one_node(
        sbatch="echo 'error: Socket timed out on send/recv operation' >&2; exit 1", squeue=squeue, scancel="true"
    )
    Path("own.sh").write_text('#!/bin/sh\n#SBATCH --comment "-a run" -M east\ntrue\n')
    Path("own.toml").write_text("name = 'test'\nscript = 'own.sh'\n")
    shunter("run", "own.toml", *SLURM, "--detach", env=env)
    shunter("cancel", env=env)
    assert calls_of("scancel") == ["--clusters=east 7"]


def test_an_unreadable_answer_is_no_answer():
    env = one_node(sbatch="echo 7", squeue="echo '7 PENDING Priority'", scancel="true")
    job = slurm_job(["true"], ONCE, nodes=1)
    shunter("run", job, *SLURM, "--detach", env=env)
    assert shunter_json("status", env=env)["runs"][0]["state"] == "unknown"
    shunter("cancel", env=env)
    assert calls_of("scancel") == ["7"]
    stand_ins(squeue="echo '7|RUNNING|N/A|None|other|/reused/id'")
    shunter("cancel", env=env)
    assert calls_of("scancel") == ["7"]
    run_case(job, *SLURM, env=one_node(squeue="echo '7 RUNNING None'"))


@pytest.mark.parametrize("sbatch", ["echo 7", f"echo '{TIMED_OUT}' >&2; exit 1"])
def test_a_job_that_never_started_has_no_nodes(sbatch):
    env = one_node(sbatch=sbatch, scancel="true")
    shunter("run", slurm_job(["true"], "slurm.confirm_limit = '0.1s'"), *SLURM, "--detach", env=env, status=None)
    shunter("cancel", env=env)
    assert record_of(shunter_json("wait", env=env, status=1)["cases"][0])["nodes"] == []


def test_a_refusal_that_sounds_like_a_lost_connection_is_a_refusal():
    env = stand_ins(sbatch="echo 'sbatch: error: invalid partition specified: interconnection' >&2; exit 1")
    assert "Slurm refused" in shunter("run", slurm_job(["true"]), *SLURM, env=env, status=2).stderr


def test_an_allocation_needs_a_cpu_for_each_rank_on_the_nodes_that_are_used():
    inside = stand_ins(srun="true") | {"SLURM_JOB_ID": 1, "SLURM_JOB_NUM_NODES": 3}
    job = slurm_job(["true"], ranks=2)
    for cpus in ("3,1,4", "1(x3)"):
        done = shunter("run", job, *SLURM, env=inside | {"SLURM_JOB_CPUS_PER_NODE": cpus}, status=2)
        assert "salloc --nodes=2 --ntasks-per-node=2" in done.stderr
    assert "srun" in rendered(job, env=inside | {"SLURM_JOB_CPUS_PER_NODE": "2(x2),1"})


def test_ranks_that_are_dealt_unevenly_fail_the_run():
    srun = """[[ $1 = --version ]] && exit
        [[ $* = *--preflight* ]] && places='0:0 1:0' || places='0:0 0:1 0:2 1:0'
        export SLURM_PROCID=0 SLURM_NTASKS=4 SLURM_STEP_ID=0 SLURM_STEP_TASKS_PER_NODE=3,1
        for at in $places; do
          SLURM_NODEID=${at%:*} SLURMD_NODENAME=n${at%:*} SLURM_LOCALID=${at#*:} "${@: -3}"
          ((SLURM_PROCID += 1))
        done"""
    case = run_case(slurm_job(["true"], ranks=2), *SLURM, env=one_node(srun=srun), status=1)
    assert case["reasons"] == ["the launcher put 3 ranks on n0, not 2"]


def test_under_mpirun_a_rank_gets_the_gpus_that_srun_gives_its_node():
    env = one_node(
        srun=f"export SLURM_STEP_GPUS=0,1 CUDA_VISIBLE_DEVICES=0,1; unset ZE_AFFINITY_MASK; {PREFLIGHT}",
        mpirun="""export CUDA_VISIBLE_DEVICES=2,3 ZE_AFFINITY_MASK=2,3
            OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_LOCAL_RANK=0 OMPI_COMM_WORLD_LOCAL_SIZE=1 "${@: -3}" """,
    )
    job = slurm_job('echo "gpus $CUDA_VISIBLE_DEVICES/$ZE_AFFINITY_MASK."', "launch.launcher = 'mpirun'", nodes=1)
    assert "gpus 0,1/." in log_of(run_case(job, *SLURM, env=env))


def script_job(directives, rest=""):
    Path("a.sbatch").write_text(f"#!/bin/sh\n#SBATCH {directives}\ncommand -v shunter-bind\n")
    Path("job.toml").write_text(f"name = 's'\nscript = 'a.sbatch'\n{rest}")
    return "job.toml"


def test_a_script_that_exports_nothing_finds_the_wrapper_and_is_not_left_without_its_secrets():
    bare = f'env -i PATH="$PWD/stand-ins:{Path(shutil.which("sh")).parent}" {RUN_AT_ONCE}'
    assert str(BIND) in log_of(run_case(script_job("--export=NONE"), *SLURM, env=one_node(sbatch=bare)))
    secret = {"env": {"HF_TOKEN": TOKEN}}
    done = shunter(
        "run", script_job("--export NONE", "secrets = ['HF_TOKEN']"), *SLURM, "--dry-run", status=2, **secret
    )
    assert "a.sbatch:2: with --export=NONE the secret HF_TOKEN" in done.stderr
    assert "--export=A,HF_TOKEN" in rendered(script_job("--export=A,HF_TOKEN", "secrets = ['HF_TOKEN']"), **secret)


def test_a_scripts_error_file_is_warned_of():
    assert "not to the --error file" in shunter("run", script_job("-e a.err"), *SLURM, "--dry-run").stderr


@pytest.mark.parametrize(
    ("directives", "status"),
    [
        ('--comment="run -a x" # -a', 0),
        ("--comment hetjob", 0),
        ("--export=A=1,all", 0),
        ("-J 'a#b' -a 1-2", 2),
        ("-J a\\#b\t--wait", 2),
        ("HetJob", 2),
        ("packjob", 2),
    ],
)
def test_a_scripts_directives_are_read_as_sbatch_reads_them(directives, status):
    job = script_job(directives, "secrets = ['HF_TOKEN']")
    done = shunter("run", job, *SLURM, "--dry-run", env={"HF_TOKEN": TOKEN}, status=status)
    assert ("cannot follow" in " ".join(done.stderr.split())) == (status == 2)


def test_another_schedulers_directives_are_not_dropped_in_silence():
    said = shunter("run", script_job("-N1\n#PBS -l nodes=2"), *SLURM, "--dry-run").stderr
    assert "a.sbatch:3: only #SBATCH lines" in " ".join(said.split())


def test_a_script_is_read_as_it_was_saved_or_refused():
    job = script_job("-N3")
    clean, text = rendered(job), Path("a.sbatch").read_text()
    Path("a.sbatch").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert rendered(job) == clean
    Path("a.sbatch").write_bytes(text.encode("utf-16"))
    assert "UTF-16" in shunter("run", job, status=2).stderr
    assert "limit of 4" in shunter("run", job, "--set", "script=/dev/zero", status=2).stderr


@pytest.mark.parametrize("image", ["sandbox", "images/no-suffix", "torch:25.01"])
def test_to_apptainer_an_image_with_no_transport_is_a_path(image):
    job = slurm_job(["true"], f"container = {{ engine = 'apptainer', image = '{image}' }}\n{ONCE}", nodes=1)
    assert "docker://" in shunter("run", job, "--dry-run", *SLURM).stderr
    env = one_node(apptainer='exec "${@: -4}"')
    path = Path(image).resolve()
    assert f"{path}: No such file" in run_case(job, *SLURM, env=env, status=1)["reasons"][0]
    path.mkdir(parents=True)
    os.utime(path, (0, 86400))
    (case,) = shunter_json("run", job, *SLURM, "--detach", env=env)["cases"]
    shunter("wait", case["dir"], env=env, cwd="/")
    assert f" {path} " in calls_of("apptainer")[0]
    assert record_of(case)["versions"]["image_file"] == "a folder, 1970-01-02T00:00:00Z"


@pytest.mark.parametrize("image", ["docker://ubuntu:24.04", "oci-archive:a.tar"])
def test_apptainer_gets_a_transport_as_it_is(image):
    assert f" {image} " in rendered(slurm_job(["true"], f"container = {{ engine = 'apptainer', image = '{image}' }}"))


def test_abbreviated_options_are_known():
    assert "cannot follow" in shunter("run", script_job("--arr=1-2"), *SLURM, "--dry-run", status=2).stderr
    job = slurm_job(["true"], "slurm.options = ['--arr=1-2', '--outp=x', '--time-min=1', '--wait-all-nodes=1']")
    assert shunter("run", job, *SLURM, "--dry-run", status=2).stderr.count("cannot be given") == 2


def test_ranks_that_a_container_engine_copied_from_srun_still_get_their_sizes():
    srun = """[[ $1 = --version ]] && exit
        export SLURM_PROCID=0 SLURM_NODEID=0 SLURM_LOCALID=0 SLURM_STEP_ID=0
        export SLURM_NTASKS=1 SLURM_STEP_NUM_TASKS=1 SLURM_STEP_TASKS_PER_NODE=1
        RANK=0 LOCAL_RANK=0 "${@: -3}" """
    job = slurm_job("echo sizes $RANK $WORLD_SIZE $LOCAL_WORLD_SIZE.", nodes=1)
    assert "sizes 0 1 1." in log_of(run_case(job, *SLURM, env=one_node(srun=srun)))


def test_apptainer_gets_nvidias_driver_and_keeps_it_on_the_library_path():
    job = slurm_job(
        ["true"], "container = { engine = 'apptainer', image = '/a.sif' }\nenv.LD_LIBRARY_PATH = '/opt/lib'"
    )
    assert "--nv " in rendered(job, "--set", "node.gpu=b300")
    assert "--nv" not in rendered(job, "--set", "node.gpu=mi300a", "--set", "node.gpus=4")
    (case,) = shunter_json("run", job, *SLURM, "--set", "launch.launcher=torchrun", "--dry-run")["cases"]
    assert "LD_LIBRARY_PATH=/opt/lib:/.singularity.d/libs" in case["commands"]
