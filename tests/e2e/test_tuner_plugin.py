"""The built library, called as NCCL and RCCL call it. tests/plugin/host.cpp lists the commands."""

import csv
import os
import platform
import re
import resource
import shutil
import subprocess
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import BUILD, ROOT, call, environment, shunter_json, wait_until

PLUGIN = BUILD / "lib/libnccl-tuner-shunter.so"
HOST = BUILD / "tests/tuner-host"
ABIS = [2, 3, 4, 5, 6]
RECORD = {"NCCL_TUNER_PLUGIN_SAVE_REQUESTS": "TRUE", "NCCL_TUNER_TUNING_FILE": "new/folder/0.csv"}
NO_CHOICE = "-1 -1 0"
TREE_LL = "allreduce,*,*,tree,ll,4,*,*\n"


def table(text):
    Path("table.conf").write_text(text)
    return {"NCCL_TUNER_CONFIG_FILE": "table.conf"}


def host(abi, *commands, env, **options):
    return call(HOST, PLUGIN, abi, input="\n".join(commands) + "\n", env=env, **options)


def answers(abi, *commands, env, **options):
    lines = host(abi, "init 16 2", *commands, env=env, **options).stdout.splitlines()
    return [line for line in lines if line != "ok"]


@contextmanager
def live_host(env):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([HOST, PLUGIN, "6"], env=environment(**env), **pipes) as process:

        def send(command):
            print(command, file=process.stdin, flush=True)
            return process.stdout.readline().strip()

        yield process, send


def recordings():
    return [list(csv.DictReader(path.read_text().splitlines())) for path in sorted(Path("new/folder").glob("0.*.csv"))]


def test_it_needs_only_an_old_c_library_and_exports_only_the_abi():
    dynamic = call("readelf", "--wide", "--dynamic", "--dyn-syms", PLUGIN).stdout
    assert re.findall(r"NEEDED.*\[(.*)\]", dynamic) == ["libc.so.6"]
    assert max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", dynamic)) <= 17
    assert "pthread_create@" not in dynamic  # old loaders would look for it in libc alone
    exported = call("nm", "--dynamic", "--defined-only", PLUGIN).stdout.split()[2::3]
    assert sorted(exported) == [f"ncclTunerPlugin_v{abi}" for abi in ABIS]


@pytest.mark.parametrize("abi", ABIS)
def test_the_first_usable_matching_rule_wins(abi):
    env = table(
        "allreduce,0,1K,tree,ll,2,2,8\n"
        "AllReduce,0,1K,ring,ll,-1,2,16,4  # pipelined\n"
        "allreduce,0,1M,nvls_tree,simple,16,*,*\n"
        "allreduce,0,*,tree,simple,0,*,*,*,1\n"
        "allreduce,0,1G,ring,simple,8,*,*\n"
    )
    asked = ["ask 4 1024 4 0", "ask 4 1024 1 0", "ask 4 1073741824 1 0", "ask 4 1073741825 1 0", "ask 0 8 1 0"]
    assert answers(abi, *asked, "ask 8 8 1 0", "ask -1 8 1 0", env=env) == [
        "1 0 0",
        "5 2 16",
        "1 2 8",
        *[NO_CHOICE] * 4,
    ]
    without_nvls = f"table 7 {0o077 << 12}"
    assert answers(abi, without_nvls, "ask 4 8 1 0", "ask 4 8 1 1", env=env) == [
        "1 2 8",
        "0 2 0" if abi > 3 else "1 2 8",
    ]


def test_a_rule_beyond_the_hosts_rows_is_passed_over_and_reported_once():
    env = table("allgather,*,*,pat,simple,3,*,*\n")
    done = host(3, "init 16 2", "ask 2 8 1 0", "table 6 0", "ask 2 8 1 0", "ask 2 9 1 0", env=env)
    assert done.stdout.splitlines() == ["ok", "6 2 3", "ok", NO_CHOICE, NO_CHOICE]
    assert done.stderr.count("table.conf:1 is passed over") == 1


@pytest.mark.parametrize(
    ("variables", "allreduce", "allgather"),
    [
        ({}, "0 1 0", "1 0 0"),
        ({"NCCL_PROTO": "^LL128"}, "1 2 0", "1 0 0"),
        ({"NCCL_ALGO": "tree"}, "0 1 0", NO_CHOICE),
        ({"NCCL_ALGO": "ring;allreduce:tree", "NCCL_PROTO": "LL,Simple"}, NO_CHOICE, "1 0 0"),
    ],
)
def test_on_v2_it_applies_the_variables_and_the_usable_pairs_itself(variables, allreduce, allgather):
    pairs = {
        "allreduce": ["nvls,ll", "collnet_chain,ll", "tree,ll128", "ring,simple"],
        "allgather": ["pat,simple", "tree,simple", "nvls,simple", "ring,ll"],
    }
    env = table("".join(f"{name},*,*,{pair},0,*,*\n" for name in pairs for pair in pairs[name]))
    assert answers(2, "ask 4 8 1 0", "ask 2 8 1 0", env=env | variables) == [allreduce, allgather]


def test_it_never_looks_in_the_working_folder():
    Path("nccl_tuner.conf").write_text(TREE_LL)
    assert answers(6, "ask 4 8 1 0", env={}) == [NO_CHOICE]


@pytest.mark.parametrize("abi", [2, 6])
def test_init_fails_unless_the_table_is_the_one_that_was_meant(abi):
    os.mkfifo("pipe")
    bad = table(TREE_LL + "allreduce,0,1M,tere,ll,0,*,*\n")
    for env, said in [
        (bad, "table.conf:2: unknown algorithm 'tere'; did you mean 'tree'?"),
        (bad | {"SHUNTER_TUNER_DIGEST": "0" * 16}, "changed since the launch"),
        ({"SHUNTER_TUNER_DIGEST": "0" * 16}, "NCCL_TUNER_CONFIG_FILE is not"),
        *(({"NCCL_TUNER_CONFIG_FILE": path}, f"{path}: cannot read") for path in ("gone", ".", "pipe", "/dev/zero")),
    ]:
        done = host(abi, "init 16 2", "init 8 1", "ask 4 8 1 0", "finalize", env=env)
        assert done.stdout.splitlines() == ["5", "5", NO_CHOICE, "ok"]
        assert said in done.stderr


def test_the_table_is_read_once_also_across_reloading():
    env = table(TREE_LL) | {"SHUNTER_TUNER_DIGEST": shunter_json("tune", "lint", "table.conf")["digest"]}
    with live_host(env | RECORD) as (_, send):
        for _ in range(3):
            assert [send("init 16 2"), send("ask 4 8 1 0"), send("finalize"), send("reload")] == [
                "ok",
                "0 0 4",
                "ok",
                "ok",
            ]
            table("not a table")
    assert [[row["count"] for row in rows] for rows in recordings()] == [["3"]]


@pytest.mark.release
def test_concurrent_communicators_are_clean_under_thread_sanitizer():
    # ThreadSanitizer cannot start under the wider address randomisation of some kernels.
    fixed = ["setarch", platform.machine(), "-R"]
    prefix = fixed if call(*fixed, "true", status=None).returncode == 0 else []
    tsan = [BUILD / "tests/tuner-host-tsan", BUILD / "tests/libnccl-tuner-tsan.so", 6]
    env = table("allreduce,*,*,pat,simple,0,*,*\n" + TREE_LL) | RECORD
    done = call(*prefix, *tsan, input="table 6 0\nstorm 8 50\nreload\nstorm 8 50\n", env=env)
    assert done.stdout.splitlines() == ["ok", "4000, 0 0 4"] * 2
    assert "ThreadSanitizer" not in done.stderr
    (rows,) = recordings()
    assert sum(int(row["count"]) for row in rows) == 8000
    assert len({(row["num_bytes"], row["nRanks"]) for row in rows}) == len(rows)


def test_each_process_records_all_its_communicators_in_a_file_of_its_own():
    commands = ["ask 4 8 1 0", "init 16 2", "ask 4 8 1 0", "init 8 1", "ask 2 64 2 1", "ask 8 1 1 0"]
    answers(6, *commands, env=RECORD)
    answers(6, *commands, "finalize", env=RECORD)
    header = "collective,num_bytes,nNodes,nRanks,numPipeOps,regBuff,count\n"
    rows = "allreduce,8,2,16,1,0,2\nallgather,64,1,8,2,1,1\n8,1,1,8,1,0,1\n"
    assert [path.read_text() for path in Path("new/folder").iterdir()] == [header + rows] * 2


@pytest.mark.native  # qemu 7.2 aborts when the child of a threaded program starts a thread
def test_a_forked_child_leaves_its_parents_recording_alone():
    answers(6, "ask 4 8 1 0", "finalize", "fork", "init 16 2", "ask 4 16 1 0", env=RECORD)
    assert sorted([row["num_bytes"] for row in rows] for rows in recordings()) == [["16"], ["8"]]


def test_a_recording_outlives_kill_9():
    with live_host(table("# one\n" + TREE_LL) | RECORD) as (process, send):
        for command in ["init 16 2", *["ask 4 8 1 0"] * 3]:
            send(command)
        wait_until(lambda: [row["count"] for row in recordings()[0]] == ["3"])
        process.kill()
    assert shunter_json("tune", "requests", "new/folder")["rules"] == [
        {"line": 2, "rule": None, "count": 3, "traffic": 1}
    ]


@pytest.mark.parametrize("abi", [2, 6])
def test_a_flood_of_sizes_is_bounded_and_neither_allocates_nor_locks(abi):
    done = host(abi, "init 16 2", "flood 200000", env=table(TREE_LL) | RECORD)
    assert done.stdout.split() == ["ok", "0"]
    assert "rounded sizes" in done.stderr
    (rows,) = recordings()
    assert len(rows) < 16400
    assert sum(int(row["count"]) for row in rows) == 200000
    assert Counter(row["rule"] for row in rows).keys() == {"1"}


def test_a_recording_fault_changes_no_decision():
    env = table(TREE_LL) | RECORD
    no_room = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))}
    for more, options in [({"NCCL_TUNER_TUNING_FILE": "table.conf/x.csv"}, {}), ({}, no_room)]:
        done = host(6, "init 16 2", "ask 4 8 1 0", "finalize", env=env | more, **options)
        assert done.stdout.splitlines() == ["ok", "0 0 4", "ok"]
        assert done.stderr.count("tuning goes on") == 1
    with live_host(env) as (_, send):
        send("init 16 2")
        shutil.rmtree("new")
        assert [send("ask 4 8 1 0"), send("finalize")] == ["0 0 4", "ok"]


@pytest.mark.release
def test_gpu_check_says_when_it_has_checked_nothing():
    if not shutil.which("nvcc") and Path("/dev/nvidiactl").exists():
        pytest.skip("a GPU but no nvcc")
    done = call(ROOT / "scripts/gpu-check", env={"CUDA_VISIBLE_DEVICES": "", "SHUNTER_BUILD": BUILD}, status=None)
    if "set NCCL_HOME" in done.stderr and "nccl.h" in done.stderr:
        pytest.skip("nvcc but no NCCL")
    assert done.returncode == 77, done.stderr
    assert "nothing was checked" in done.stderr.lower()
