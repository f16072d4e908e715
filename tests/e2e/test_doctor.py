"""shunter doctor, on fake nodes and with nothing on PATH but what a test puts there."""

import json
import shutil
from pathlib import Path

import pytest

from fake_node import Gpu, gpus_on
from harness import BIND, SHUNTER, call, refuse_memory_policies

SLURM = ("sbatch", "srun", "squeue", "scancel", "scontrol")


def provide(name, script="", folder="path"):
    path = Path(folder, name)
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def doctor(root, *options, program=SHUNTER, env=None, **keywords):
    alone = {"PATH": Path("path").resolve(), "HOME": Path.cwd(), **(env or {})}
    return call(program, "doctor", "--sysroot", root, *options, env=alone, **{"status": None, **keywords})


def checks(root, **keywords):
    """The last check of each topic. Whether this kernel allows memory policies is not the test's to choose."""
    done = doctor(root, "--json", **keywords)
    document = json.loads(done.stdout)
    has_problem = any(check["status"] == "problem" for check in document["checks"])
    assert (done.returncode, document["verdict"]) == ((1, "fail") if has_problem else (0, "pass"))
    assert all(check["advice"] for check in document["checks"] if check["status"] != "ok")
    return {check["topic"]: f"{check['status']}: {check['found']} -> {check['advice']}" for check in document["checks"]}


def test_a_laptop_has_notes_and_no_problem(node):
    root = node(packages=1)
    found = checks(root)
    assert found["wrapper"].startswith(f"ok: {BIND.resolve()}")
    assert found["plugin"].startswith("ok")
    assert found["numa"].startswith("ok: 1 socket, 1 NUMA node, 16 CPUs")
    assert all(found[topic].startswith("note") for topic in ("gpus", "launchers", "slurm", "containers"))
    text = doctor(root, status=0).stdout
    assert text.endswith("No problems.\n")
    assert "-> jobs run on this machine" in text


def test_a_cluster_node_is_described(node):
    for name in (*SLURM, "torchrun", "apptainer"):
        provide(name)
    provide("scontrol", "echo 'Slurmctld(primary) at a is DOWN'; echo 'Slurmctld(backup) at b is UP'; exit 1")
    provide("srun", "echo '  --container-image=[USER@]IMAGE'")
    found = checks(node(gpus=gpus_on(0, 0, 1, 1)))
    assert found["gpus"].startswith("ok: 4 x ")
    assert found["launchers"].startswith("ok: local, torchrun, srun")
    assert found["slurm"].startswith("ok")
    assert found["containers"].startswith("ok: pyxis, apptainer")
    assert "shunter site init" in found["site"]


def test_a_partial_or_silent_slurm_is_a_problem(node):
    root = node()
    provide("sbatch")
    assert checks(root)["slurm"].startswith("problem: not on PATH: srun, squeue")
    for name in SLURM:
        provide(name, "echo 'Slurmctld(primary) at a is DOWN'; exit 1")
    assert checks(root)["slurm"].startswith("problem: the controller does not answer: Slurmctld(primary) at a is DOWN")


def test_it_says_why_gpus_and_cpus_are_out_of_reach(node):
    hidden = checks(node(gpus=gpus_on(0, 1), allowed_cpus="0-3"), env={"CUDA_VISIBLE_DEVICES": "1"})
    assert "a program sees 1 -> for all of them, unset" in hidden["gpus"]
    assert "may use 4" in hidden["numa"]
    withheld = checks(node(gpus=[Gpu("0000:10:00.0", 0), Gpu("0000:20:00.0", 1, permitted=False)]))
    assert "a program sees 1 -> ask the scheduler" in withheld["gpus"]


def test_refused_memory_policies_matter_only_with_several_numa_nodes(node):
    several = checks(node(), preexec_fn=refuse_memory_policies)["memory"]
    assert several.startswith("problem")
    assert "SYS_NICE" in several
    assert checks(node(packages=1), preexec_fn=refuse_memory_policies)["memory"].startswith("note")


@pytest.mark.parametrize(
    ("text", "expected"),
    [("node.gpus = 4", "ok: "), ("node.gpuz = 4", "default.toml:1: unknown key"), ("scheduler = 'slurm'", "sbatch")],
)
def test_the_default_site_is_read(node, text, expected):
    Path(".config/shunter/sites").mkdir(parents=True)
    Path(".config/shunter/sites/default.toml").write_text(text)
    assert expected in checks(node())["site"]


@pytest.mark.release
def test_a_site_needs_a_wrapper_for_each_architecture(node):
    for program in (SHUNTER, BIND):
        shutil.copy(program, ".")
    Path(".config/shunter/sites").mkdir(parents=True)
    Path(".config/shunter/sites/default.toml").write_text(
        "partitions.a.node.arch = 'amd64'\npartitions.b.node.arch = 'arm64'"
    )
    assert "there is no wrapper for them" in checks(node(), program="./shunter")["site"]


@pytest.mark.release
def test_a_program_copied_alone_misses_its_wrapper_and_plugin(node):
    Path("bin").mkdir()
    root, alone = node(), shutil.copy(SHUNTER, "bin")
    found = checks(root, program=alone)
    assert all(found[topic].startswith("problem") and "is missing" in found[topic] for topic in ("wrapper", "plugin"))
    provide("shunter-bind", "echo shunter-bind 0.0.1", "bin")
    assert "0.0.1" in checks(root, program=alone)["wrapper"]
