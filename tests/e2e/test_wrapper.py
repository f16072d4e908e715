"""shunter-bind on this machine's real kernel."""

import json
import os
from pathlib import Path

import pytest

from harness import BIND, CPUS, SHOW_CPUS, SHUNTER, call, dry_run, ids, refuse_memory_policies, shunter_json, torchrun


@pytest.mark.release
def test_is_fully_static():
    headers = call("readelf", "--program-headers", "--dynamic", BIND).stdout
    assert "LOAD" in headers
    assert "INTERP" not in headers
    assert "NEEDED" not in headers


@pytest.mark.parametrize("wrapper", [[BIND], [SHUNTER, "bind"]])
def test_the_kernel_reports_what_the_plan_says(wrapper):
    for rank in shunter_json("plan", "--ranks", 2)["ranks"]:
        done = call(*wrapper, "--", "sh", "-c", SHOW_CPUS, env=torchrun(rank["local_rank"], 2))
        assert done.stdout == f"cpus={rank['cpus']}\n"


@pytest.mark.parametrize(
    ("mem", "policy"),
    [
        ("preferred", "preferred"),
        ("bind", "bind"),
        ("host", "bind"),
        ("interleave", "interleave"),
        ("local", "local"),
        ("none", "default"),
    ],
)
def test_memory_policies_reach_the_kernel(mem, policy):
    done = call(BIND, "--mem", mem, "--", SHUNTER, "probe", "--json", "--size=1", "--time=1ms", env=torchrun(0, 1))
    if "kernel refused" in done.stderr:
        pytest.skip("this machine does not allow memory policies")
    assert json.loads(done.stdout)["mem_policy"].startswith(policy)


def test_it_becomes_the_program():
    parent, own = call("sh", "-c", f'echo $$; exec "{BIND}" -- sh -c "echo \\$\\$"', env=torchrun(0, 1)).stdout.split()
    assert parent == own
    call(BIND, "sh", "-c", "exit 42", env=torchrun(0, 1), status=42)


def test_arguments_arrive_byte_for_byte():
    words = [b"", b"a b", b"$(x)", b"${rank}", b"--cpus", b"--", b"\n", b"\xff"]
    call(BIND, "--", "sh", "-c", 'printf "%s\\0" "$@" > out', "sh", *words, env=torchrun(0, 1))
    assert Path("out").read_bytes().split(b"\0")[:-1] == words


def test_with_no_rank_it_binds_nothing_and_warns():
    batch_script = {"SLURM_LOCALID": 0, "SLURM_PROCID": 0, "SLURM_GTIDS": 0, "SLURM_NTASKS": 4}
    done = call(BIND, "--", "sh", "-c", SHOW_CPUS, env=batch_script)
    assert ids(done.stdout.strip()[5:]) == set(CPUS)
    assert "nothing is bound" in done.stderr


def test_named_cpus_bind_a_lone_process_whatever_it_inherited():
    done = call("taskset", "-c", CPUS[0], BIND, "--cpus", CPUS[-1], "--mem=none", "--", "sh", "-c", SHOW_CPUS)
    assert done.stdout == f"cpus={CPUS[-1]}\n"


def test_it_stays_inside_a_deliberate_mask():
    done = call(
        BIND, "--", "sh", "-c", SHOW_CPUS, env=torchrun(0, 1), preexec_fn=lambda: os.sched_setaffinity(0, CPUS[-1:])
    )
    assert done.stdout == f"cpus={CPUS[-1]}\n"


def test_a_refused_policy_is_one_warning_for_the_node_and_the_program_runs():
    runs = [
        call(BIND, "--", "sh", "-c", SHOW_CPUS, env=torchrun(rank, 2), preexec_fn=refuse_memory_policies)
        for rank in (0, 1)
    ]
    assert [done.stdout for done in runs] == [
        f"cpus={rank['cpus']}\n" for rank in shunter_json("plan", "--ranks", 2)["ranks"]
    ]
    assert "".join(done.stderr for done in runs).count("refused memory policy") == 1
    call(BIND, "--strict", "--", "true", env=torchrun(0, 1), preexec_fn=refuse_memory_policies, status=125)


def test_exit_statuses_are_those_of_env():
    Path("plain").write_text("echo from a script\n")
    assert "not found" in call(BIND, "--", "no-such-program", env=torchrun(0, 1), status=127).stderr
    assert "chmod" in call(BIND, "--", "./plain", env=torchrun(0, 1), status=126).stderr
    Path("plain").chmod(0o755)
    assert call(BIND, "--", "./plain", env=torchrun(0, 1)).stdout == "from a script\n"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--cpu", "numa", "true"], "did you mean '--cpus'?"),
        (["--mem", "prefered", "true"], "did you mean 'preferred'?"),
        (["--cpus", "3-1", "true"], "not a list of CPUs"),
        (["--cpus", "60000", "true"], "does not have"),
        (["--cpus", "--", "true"], "needs a value"),
        (["--gpu-order", "0,0", "true"], "twice"),
        (["--gpus-per-rank", "999", "true"], "visible"),
        (["--local-rank", "2", "--local-size", "2", "true"], "not below"),
        (["--local-rank", "0", "--local-size", "2000000000", "true"], "cannot place"),
        (["--sysroot", "nowhere", "true"], "cannot read nowhere"),
        (["--json", "true"], "--dry-run"),
        ([], "no program"),
    ],
)
def test_its_own_errors_exit_125(words, message):
    assert message in call(BIND, *words, status=125).stderr


def test_explicit_ranks_beat_the_launchers(node):
    plan = dry_run(node(), torchrun(9, 2), "--local-rank=3", "--local-size=4")
    assert (plan["local_rank"], plan["local_size"], plan["cpus"]) == (3, 4, "12-15,28-31")


def test_nodes_that_the_kernel_drops_are_not_recorded_as_bound(node):
    real = sorted(ids(shunter_json("plan", "--ranks", 1, "--mem=host")["ranks"][0]["mems"]))
    if real != [0] or call(BIND, "--mem=bind", "--", "true", env=torchrun(0, 1)).stderr:
        pytest.skip("needs one NUMA node, and memory policies")
    options = ["--sysroot", node(), "--cpus=none", "--mem=host", "--record=."]
    assert "of memory nodes 0-1 the kernel granted only 0" in call(BIND, *options, "true", env=torchrun(0, 1)).stderr
    assert json.loads(Path("0.json").read_text())["mems"] == "0"


def test_a_rewritten_file_keeps_its_permissions():
    Path("0.json").touch(0o600)
    call(BIND, "--record=.", "true", env=torchrun(0, 1))
    assert json.loads(Path("0.json").read_text())["rank"] == 0
    assert Path("0.json").stat().st_mode & 0o777 == 0o600
