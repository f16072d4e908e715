"""What is sent to Slurm, without one. tests/full/test_slurm.py has the real thing."""

import json
import shlex
from pathlib import Path

import pytest
import tomllib

from harness import BIND, call, shunter, shunter_json, write_job
from slurm_jobs import SLURM, TIMED_OUT, all_text_under, calls_of, record_of, rendered, slurm_job, stand_ins

IMAGE = "container.image = 'nvcr.io#nvidia/pytorch:25.01'\n"
SECRET = {"HF_TOKEN": "hunter2-secret"}


def directives(script):
    return [line.removeprefix("#SBATCH ") for line in script.splitlines() if line.startswith("#SBATCH")]


def launcher_of(script):
    """The words after the watcher's own."""
    line = script.replace("\\\n", "").partition("\nexec ")[2].splitlines()[0]
    words = shlex.split(line.replace("$SHUNTER_RUN_DIR", run_folder()))
    return words[words.index("--") + 1 :]


def run_folder():
    return str(Path("shunter-runs/RUN").resolve())


def test_the_script_is_short_and_asks_for_whole_nodes():
    request = """
        resources.time_limit = "90s"
        launch.mpi = "pmix"
        [slurm]
        account = "a1"
        partition = "gpu"
        qos = "high"
        reservation = "r 1"
        constraint = "a&b"
        segment = 2
        nodelist = "n[1-4]"
        options = ["--mem=0", "--licenses fs:1", "--exclude", "n9"]
    """
    script = rendered(slurm_job(["echo", "a b"], request, nodes=4, ranks=8), "--set", "node.gpus=8")
    assert directives(script) == [
        *("--job-name=test", "--nodes=4", "--ntasks-per-node=8", "--time=00:02:00", "--account=a1", "--partition=gpu"),
        *("--qos=high", '--reservation="r 1"', "--constraint=a&b", "--segment=2", "--nodelist=n[1-4]"),
        *("--gpus-per-node=8", "--exclusive", "--mem=0", "--licenses=fs:1", "--exclude=n9"),
        *(f"--output={run_folder()}/output.log", "--open-mode=append", "--export=ALL", "--no-requeue"),
    ]
    assert launcher_of(script) == [
        *("srun", "--nodes=4", "--ntasks=32", "--ntasks-per-node=8", "--cpu-bind=none", "--kill-on-bad-exit=1"),
        *("--mpi=pmix", str(BIND), "--supervise", run_folder()),
    ]
    assert "-- echo 'a b'" in script
    assert len(script.splitlines()) < 35
    call("bash", "-n", input=script)


def test_torchrun_gets_one_task_with_all_the_cpus_of_its_node():
    script = rendered(slurm_job(["true"], "launch.launcher = 'torchrun'\nslurm.cpus_per_node = 16", ranks=4))
    assert {"--ntasks-per-node=1", "--cpus-per-task=16"} <= set(directives(script))
    assert "--exclusive" not in directives(script)
    wanted = {"--ntasks=2", "--cpus-per-task=16", "--nnodes=2", "--nproc_per_node=4", "--node_rank=${rank}"}
    assert wanted <= set(launcher_of(script))


def test_text_cannot_become_a_directive_or_a_command():
    odd = json.dumps("x\n#SBATCH --uid=0\n'$(touch pwned)")
    script = rendered(slurm_job(["echo", json.loads(odd)], f"env.ODD = {odd}"), "--set", "name=a\n#SBATCH --uid=0")
    assert not [line for line in directives(script) if line.startswith("--uid")]
    before_launch = script.partition("\nexec ")[0]
    assert call("bash", input=before_launch + '\nprintf %s "$ODD"').stdout == json.loads(odd)
    assert not Path("pwned").exists()


def test_bad_requests_are_refused_with_their_place():
    rest = f"""slurm.partition = "gpu\\n#SBATCH --uid=0"
        slurm.options = ["-o/dev/null", "--array=1-9", "-N", "9"]
        launch.modules = ["--force"]
        launch.view = "v"
        {IMAGE}container.engine = "pyxis"
        container.mounts = ["/a,/b", "relative"]
    """
    said = shunter("run", slurm_job(["true"], rest), *SLURM, "--dry-run", status=2).stderr
    places = [line.split(": ")[0] for line in said.splitlines() if line.startswith("job.toml")]
    assert places == [f"job.toml:{line}" for line in (5, 6, 6, 6, 7, 8, 11, 11)]


def test_pyxis_mounts_what_a_run_needs_and_lets_the_job_beat_the_image():
    rest = """container.engine = "pyxis"
        container.mounts = ["/data", "/store/a:/a:ro"]
        container.workdir = "${run_dir}"
        container.args = ["--no-container-mount-home"]
        env = { NCCL_DEBUG = "WARN", LD_PRELOAD = "/in/image.so", HF_TOKEN = "${HF_TOKEN}" }
    """
    script = rendered(slurm_job(["python"], IMAGE + rest), env=SECRET)
    options = dict(word.partition("=")[::2] for word in launcher_of(script))
    assert options["--container-image"] == "nvcr.io#nvidia/pytorch:25.01"
    assert options["--container-mounts"] == f"/data:/data,/store/a:/a:ro,{run_folder()}:{run_folder()},{BIND}:{BIND}:ro"
    assert options["--container-workdir"] == run_folder()
    assert "--no-container-mount-home" in options
    assert {"NCCL_DEBUG", "HF_TOKEN", "MASTER_ADDR", "MASTER_PORT"} <= set(options["--container-env"].split(","))
    assert "export NCCL_DEBUG=WARN\n" in script
    assert "export LD_PRELOAD" not in script and "--set-env=LD_PRELOAD=/in/image.so" in script
    assert SECRET["HF_TOKEN"] not in script


def test_the_environment_definition_file():
    rest = """container.engine = "edf"
        container.mounts = ["/data"]
        container.annotations = { "com.hooks.aws_ofi_nccl.enabled" = true, "com.hooks.aws_ofi_nccl.variant" = "rocm6" }
        env = { PRICE = '"$5" $${x}', HF_TOKEN = "${HF_TOKEN}" }
    """
    script, _, text = rendered(slurm_job(["python"], IMAGE + rest), env=SECRET).partition("/environment.toml:\n")
    assert f"--environment={run_folder()}/environment.toml" in launcher_of(script)
    assert not [line for line in directives(script) if line.startswith("--environment")]
    assert tomllib.loads(text) == {
        "image": "nvcr.io#nvidia/pytorch:25.01",
        "mounts": ["/data:/data", f"{run_folder()}:{run_folder()}", f"{BIND}:{BIND}:ro"],
        "env": {"PRICE": '"$$5" $${x}', "PYTHONUNBUFFERED": "1", "SHUNTER_RUN_DIR": run_folder()},
        "annotations": {"com": {"hooks": {"aws_ofi_nccl": {"enabled": "true", "variant": "rocm6"}}}},
    }


def test_a_uenv_is_mounted_by_whatever_starts_the_ranks():
    job = slurm_job(["true"], "launch.uenv = 'pytorch/v2.6.0:v1'\nlaunch.view = 'default'", nodes=1)
    options = {"--uenv=pytorch/v2.6.0:v1", "--view=default"}
    assert options <= set(launcher_of(rendered(job)))
    assert options <= set(directives(rendered(job, "--set", "launch.launcher=mpirun")))
    assert "uenv run --view=default pytorch/v2.6.0:v1 -- " in shunter("run", job, "--dry-run").stdout


def test_a_sites_engine_needs_an_image_and_an_image_an_engine():
    assert "--container" not in rendered(slurm_job(["true"], "container.engine = 'pyxis'"))
    assert "--container" not in rendered(slurm_job(["true"], IMAGE + "container.engine = 'none'"))
    assert "names an engine" in shunter("run", write_job(["true"], IMAGE), status=2).stderr
    assert "part of Slurm" in shunter("run", "job.toml", "--set", "container.engine=edf", status=2).stderr


def test_a_scripts_own_directives_beat_the_site_but_not_the_job():
    Path("site.toml").write_text("slurm.partition = 'site'\nnode.gpus = 8")
    Path("job.toml").write_text("name = 's'\nscript = 'a.sbatch'\nslurm.qos = 'job'")
    Path("a.sbatch").write_bytes(b"\xef\xbb\xbf#!/bin/sh\r\n#SBATCH -p own -q own\r\necho ran\r\n#SBATCH -N9\r\n")
    lines = directives(rendered("job.toml", "--site", "site.toml"))
    assert lines[:4] == ["--job-name=s", "--partition=site", "-p own -q own", "--qos=job"]
    assert not {"-N9", "--exclusive"} & set(lines)
    assert "ran\n" in shunter("run", "job.toml").stdout
    Path("a.sbatch").write_text("#!/bin/sh\n#SBATCH --array=1-3\n")
    assert "a.sbatch:2: shunter cannot follow" in shunter("run", "job.toml", status=2).stderr


def test_a_refusal_is_shown_in_sbatchs_words_and_leaves_no_run():
    env = stand_ins(sbatch="echo 'sbatch: error: your project has no hours left' >&2; exit 1")
    assert "your project has no hours left" in shunter("run", slurm_job(["true"]), *SLURM, env=env, status=2).stderr
    assert not list(Path("shunter-runs").iterdir())


def test_variables_cannot_undo_the_request_and_secrets_travel_in_them_alone():
    env = stand_ins(sbatch="env > sbatch.env; echo 'a greeting'; echo '41;east'")
    env |= {"SBATCH_PARTITION": "x", "SBATCH_ACCOUNT": "kept", "SBATCH_WAIT": 1, "SLURM_CPU_BIND": "cores", **SECRET}
    env["SBATCH_TRES_BIND"] = "gres/gpu:single:1"
    job = slurm_job(["true"], "slurm.partition = 'gpu'\nenv.HF_TOKEN = '${HF_TOKEN}'")
    report = shunter_json("run", job, *SLURM, "--detach", env=env)
    assert (report["detached"], report["cases"][0]["reasons"]) == (True, ["submitted as Slurm job 41"])
    seen = {
        line for line in Path("sbatch.env").read_text().splitlines() if line.startswith(("SBATCH", "SLURM_CPU", "HF"))
    }
    assert seen == {"SBATCH_ACCOUNT=kept", "HF_TOKEN=hunter2-secret"}
    assert SECRET["HF_TOKEN"] not in all_text_under("shunter-runs") + "".join(calls_of("sbatch"))
    assert "HF_TOKEN is not set" in shunter("run", job, *SLURM, env=stand_ins(), status=2).stderr
    assert len(calls_of("sbatch")) == 1


def test_detached_jobs_keep_the_cap_by_following_each_other():
    env = stand_ins(sbatch="wc -l < stand-ins/sbatch.calls")
    shunter(
        "run", slurm_job(["echo", "${n}"], "matrix.vars.n = [1, 2, 3]"), *SLURM, "--detach", "--max-jobs=2", env=env
    )
    assert ["--dependency=afterany:1" in line for line in calls_of("sbatch")] == [False, False, True]


@pytest.mark.parametrize(
    ("squeue", "sacct", "kind", "reason"),
    [
        ("echo '7|PREEMPTED|N/A|None|test|x'", "exit 1", "preemption", "Slurm ended the job: PREEMPTED"),
        ("echo 'Invalid job id specified' >&2; exit 1", "echo TIMEOUT", "time-limit", "Slurm ended the job: TIMEOUT"),
        ("echo '7|RUNNING|N/A|None|other|/reused/id'", "exit 1", "slurm", "Slurm no longer knows why"),
    ],
)
def test_a_job_that_left_no_outcome_never_passes(squeue, sacct, kind, reason):
    env = stand_ins(sbatch="echo 7", squeue=squeue, sacct=sacct)
    (case,) = shunter_json("run", slurm_job(["true"]), *SLURM, env=env, status=1)["cases"]
    assert case["cause"]["kind"] == kind
    assert reason in case["reasons"][0]
    assert record_of(case)["slurm_job"] == "7"


def test_a_submission_in_doubt_is_not_repeated_and_can_be_closed():
    env = stand_ins(sbatch=f"echo '{TIMED_OUT}' >&2; exit 1", squeue="true", scancel="true")
    job = slurm_job(["true"], "slurm.confirm_limit = '0.1s'\nlaunch.retries = 3")
    (case,) = shunter_json("run", job, *SLURM, env=env, status=1)["cases"]
    assert "unconfirmed" in case["reasons"][0] and "Socket timed out" in case["reasons"][0]
    assert (len(calls_of("sbatch")), len(calls_of("squeue")) > 1) == (1, True)
    assert shunter_json("status", env=env)["runs"][0]["state"] == "unconfirmed"
    shunter("cancel", env=env)
    assert shunter_json("wait", env=env, status=1)["cases"][0]["reasons"] == ["the run was cancelled"]


def test_what_needs_slurm_says_so():
    job = write_job(["/bin/true"])
    assert "no sbatch on PATH" in shunter("run", job, *SLURM, env={"PATH": "/nowhere"}, status=2).stderr
    assert "--detach" in shunter("run", job, "--detach", status=2).stderr
    inside = stand_ins(srun="true") | {"SLURM_JOB_ID": 1, "SLURM_JOB_NUM_NODES": 1}
    assert "this allocation has 1" in shunter("run", slurm_job(["true"]), *SLURM, env=inside, status=2).stderr
