"""Nodes of another architecture. A copy of this machine's build stands in for theirs."""

import json
import platform
import shutil
from pathlib import Path

import pytest

from harness import BIND, BUILD, SHUNTER, call, log_of, write_job
from slurm_jobs import SLURM, all_text_under, calls_of, one_node, slurm_job

OWN = platform.machine()
OTHER = {"x86_64": "aarch64", "aarch64": "x86_64"}[OWN]
SITE = ("--site", "site.toml")
PLUGIN = "lib/libnccl-tuner-shunter.so"


@pytest.fixture(autouse=True)
def prefix():
    """An installation whose own wrapper fails, so that nothing can use it unseen."""
    Path("site.toml").write_text(f"scheduler = 'slurm'\nnode.arch = '{OTHER}'\n")
    Path("prefix/bin").mkdir(parents=True)
    shutil.copy(SHUNTER, "prefix/bin")
    Path("prefix/bin/shunter-bind").write_text("#!/bin/sh\necho Exec format error; exit 126\n")
    Path("prefix/bin/shunter-bind").chmod(0o755)
    yield Path("prefix").resolve()
    shutil.rmtree("prefix")


@pytest.fixture
def other(prefix):
    folder = prefix / "libexec/shunter" / OTHER
    for source, name in ((BIND, "bin/shunter-bind"), (BUILD / PLUGIN, PLUGIN)):
        (folder / name).parent.mkdir(parents=True)
        shutil.copy(source, folder / name)
    return folder


def installed(*words, **options):
    return call("prefix/bin/shunter", *words, **options)


def test_a_batch_job_runs_only_the_nodes_own_programs(prefix, other):
    Path("a.sbatch").write_text('#!/bin/sh\ncommand -v shunter-bind\necho "$NCCL_TUNER_PLUGIN"\n')
    Path("job.toml").write_text("name = 's'\nscript = 'a.sbatch'\ntuner.record = true")
    env = one_node()
    env["PATH"] += f":{prefix}/bin"
    (case,) = json.loads(installed("run", "job.toml", *SITE, "--json", env=env).stdout)["cases"]
    assert log_of(case) == f"{other}/bin/shunter-bind\n{other}/{PLUGIN}\n"
    assert f"{other}/bin/shunter-bind --preflight" in calls_of("srun")[0]
    assert f"{prefix}/bin" not in all_text_under(case["dir"])


@pytest.mark.parametrize("launcher", ["srun", "torchrun", "mpirun", "none"])
def test_every_launcher_and_mount_has_the_nodes_files(prefix, other, launcher):
    rest = f"launch.launcher = '{launcher}'\ntuner.record = true\ncontainer = {{ engine = 'apptainer', image = '/a' }}"
    script = installed("run", slurm_job(["true"], rest), *SITE, "--dry-run").stdout
    for name in ("bin/shunter-bind", PLUGIN):
        assert f"--bind={other}/{name}:{other}/{name}:ro" in script
    assert f"NCCL_TUNER_PLUGIN={other}/{PLUGIN}\n" in script
    assert f"{prefix}/bin" not in script and f"{prefix}/lib/" not in script


def test_the_machines_own_architecture_changes_nothing(prefix):
    words = ("run", slurm_job(["true"]), *SLURM, "--dry-run")
    assert installed(*words, "--set", f"node.arch={OWN}").stdout == installed(*words).stdout


def test_missing_files_stop_a_run_before_it_is_queued_but_not_a_dry_run(prefix):
    job = slurm_job(["true"], "tuner.record = true")
    step = f"make build-{OTHER}"
    said = installed("run", job, *SITE, env=one_node(), status=2).stderr
    assert f"site.toml:2: the wrapper for {OTHER}" in said and "the tuner plugin for" in said and step in said
    assert not calls_of("sbatch") and not Path("shunter-runs").exists()
    done = installed("run", job, *SITE, "--dry-run")
    assert f"exec {prefix}/libexec/shunter/{OTHER}/bin/shunter-bind " in done.stdout
    assert step in " ".join(done.stderr.split())


@pytest.mark.parametrize(
    ("command", "rest"),
    [
        (["${shunter}", "probe"], ""),
        (["shunter", "probe"], ""),
        (["sh", "-c", "${shunter} probe"], ""),
        (["true"], "env.TOOL = '${shunter}'"),
    ],
)
def test_this_shunter_is_not_sent_to_the_nodes(prefix, other, command, rest):
    env = one_node()
    env["PATH"] = f"{prefix}/bin:{env['PATH']}"
    said = installed("run", slurm_job(command, rest), *SITE, env=env, status=2).stderr
    assert f"cannot run on {OTHER} nodes" in " ".join(said.split())
    assert not calls_of("sbatch")


def test_a_set_up_step_may_use_this_shunter(other):
    job = slurm_job(["cat", "${setup.a}"], "setup.a.command = ['${shunter}', 'topo', '--svg', '${output}']")
    assert "to be run once" in installed("run", job, *SITE, "--dry-run").stdout


def test_nothing_of_theirs_is_started_on_this_machine(other):
    job = write_job(["true"], "launch.launcher = 'none'")
    assert "with no scheduler" in installed("run", job, *SITE, "--set", "scheduler=local", status=2).stderr
    inside = one_node() | {"SLURM_JOB_ID": 1}
    assert "leave the allocation" in installed("run", job, *SITE, env=inside, status=2).stderr


def test_the_arms_of_a_comparison_have_one_architecture(other):
    job = slurm_job(["true"], "metrics.m.pattern = '(1)'")
    vary = ("--vary", f"node.arch={OWN},{OTHER}")
    assert "differ in node.arch" in " ".join(installed("compare", job, *SITE, *vary, status=2).stderr.split())
