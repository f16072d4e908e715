"""Runs the built programs as a user would."""

import ctypes
import errno
import json
import os
import platform
import resource
import shutil
import struct
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("SHUNTER_BUILD", "build")
SHUNTER = BUILD / "bin/shunter"
BIND = BUILD / "bin/shunter-bind"
GPURUN = BUILD / "libexec/shunter/gpurun"
CORPUS = Path(os.environ.get("SHUNTER_CORPUS", ROOT.parent / "shared/corpus"))
TOOLS = Path(subprocess.check_output([ROOT / "scripts/setup", "--tools-dir"], text=True).strip())
CPUS = sorted(os.sched_getaffinity(0))

# A rank's program that says where the kernel has put it.
SHOW_CPUS = 'echo "cpus=$(grep Cpus_allowed_list /proc/$$/status | cut -f2)"'


def environment(**variables):
    """No launcher's or GPU's variable of the caller gets through."""
    kept = {name: os.environ[name] for name in ("PATH", "HOME", "TMPDIR", "SLURM_CONF") if name in os.environ}
    return {**kept, "GLOO_SOCKET_IFNAME": "lo", **{name: str(value) for name, value in variables.items()}}


def call(*words, env=None, status=0, timeout=120, **options):
    done = subprocess.run(
        [w if isinstance(w, bytes) else str(w) for w in words],
        env=environment(**(env or {})),
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
        check=False,
        **options,
    )
    assert status is None or done.returncode == status, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def shunter(*words, **options):
    return call(SHUNTER, *words, **options)


def shunter_json(*words, **options):
    return json.loads(shunter(*words, "--json", **options).stdout)


def dry_run(root, env, *options):
    return json.loads(call(BIND, "--sysroot", root, "--dry-run", "--json", *options, env=env).stdout)


def torchrun(rank, size, **more):
    return {"TORCHELASTIC_RUN_ID": "x", "LOCAL_RANK": rank, "LOCAL_WORLD_SIZE": size, **more}


def open_mpi(rank, size, **more):
    return {"OMPI_COMM_WORLD_LOCAL_RANK": rank, "OMPI_COMM_WORLD_LOCAL_SIZE": size, **more}


def srun(rank, size, **more):
    return {"SLURM_JOB_ID": 1, "SLURM_LOCALID": rank, "SLURM_NODEID": 0, "SLURM_STEP_TASKS_PER_NODE": size, **more}


def ids(text):
    bounds = [[int(n) for n in part.split("-")] for part in text.split(",") if part]
    return {i for pair in bounds for i in range(pair[0], pair[-1] + 1)}


def are_disjoint(lists):
    sets = [ids(text) for text in lists]
    return all(sets) and sum(map(len, sets)) == len(set().union(*sets))


def write_job(command, rest="", path="job.toml", ranks=2):
    """A job whose command is a list, or a line for sh."""
    words = ["sh", "-c", command.replace("${", "$${")] if isinstance(command, str) else [str(word) for word in command]
    Path(path).write_text(f'name = "test"\ncommand = {json.dumps(words)}\nresources.ranks_per_node = {ranks}\n{rest}\n')
    return path


def run_case(job, *options, **keywords):
    (case,) = shunter_json("run", job, *options, **keywords)["cases"]
    return case


def explained(job, *options, **keywords):
    """The settings of each case."""
    return [case["settings"] for case in shunter_json("explain", job, *options, **keywords)["cases"]]


def log_of(case):
    return (Path(case["dir"]) / "output.log").read_text(errors="replace")


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def need(program):
    if not shutil.which(program):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            f"{program} is not installed; run the tests through make"
        )


def tool(group, program):
    """A program that `scripts/setup GROUP` installs."""
    need(TOOLS / group / "bin" / program)
    return TOOLS / group / "bin" / program


def corpus(name):
    if not (CORPUS / name).exists():
        pytest.skip(f"no corpus at {CORPUS}; set SHUNTER_CORPUS")
    return CORPUS / name


def cap_memory():
    """At 2 GB. For preexec_fn."""
    resource.setrlimit(resource.RLIMIT_AS, (2_000_000_000,) * 2)


def refuse_memory_policies():
    """As Docker's default seccomp profile does. For preexec_fn."""
    set_mempolicy = {"x86_64": 238, "aarch64": 237}[platform.machine()]
    load_call, jump_if_equal, give = 0x20, 0x15, 0x06
    steps = [
        (load_call, 0, 0, 0),
        (jump_if_equal, 0, 1, set_mempolicy),
        (give, 0, 0, 0x50000 | errno.EPERM),
        (give, 0, 0, 0x7FFF0000),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = ctypes.create_string_buffer(struct.pack("HP", len(steps), ctypes.addressof(code)))
    no_new_privileges, set_seccomp, use_filter = 38, 22, 2
    prctl = ctypes.CDLL(None).prctl
    assert prctl(no_new_privileges, 1, 0, 0, 0) == 0
    assert prctl(set_seccomp, use_filter, program, 0, 0) == 0
