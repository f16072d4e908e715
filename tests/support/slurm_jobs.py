"""Jobs for Slurm, and stand-ins for its clients."""

import json
import os
import signal
import subprocess
from pathlib import Path

from harness import SHUNTER, call, environment, shunter_json, wait_until, write_job

SLURM = ("--set", "scheduler=slurm")
TIMED_OUT = "sbatch: error: Batch job submission failed: Socket timed out on send/recv operation"
FORGOTTEN = "echo 'Invalid job id specified' >&2; exit 1"
RUN_AT_ONCE = 'SLURM_JOB_ID=7 bash "${@: -1}" &>/dev/null; echo 7'
PREFLIGHT = '[[ $1 = --version ]] || exec "${@: -3}"'

# Each rank says that it is there, and then waits to be let go.
HELD = 'touch "ready.$RANK"; until [ -e go ]; do sleep 0.05; done; '


def slurm_job(command, rest="", nodes=2, ranks=1, **keywords):
    return write_job(command, f"resources.nodes = {nodes}\n{rest}", ranks=ranks, **keywords)


def stand_ins(**scripts):
    """Variables that put these shell scripts first on PATH. In them, `real` runs the program of that name."""
    folder = Path("stand-ins").resolve()
    folder.mkdir(exist_ok=True)
    for name, script in scripts.items():
        real = f"real() {{ PATH='{os.environ['PATH']}' {name} \"$@\"; }}"
        (folder / name).write_text(f'#!/bin/bash\n{real}\necho "$*" >> {folder}/{name}.calls\n{script}\n')
        (folder / name).chmod(0o755)
    return {"PATH": f"{folder}:{os.environ['PATH']}"}


def one_node(**scripts):
    """A Slurm that has run a job, and forgotten it, by the time that sbatch returns."""
    return stand_ins(**{"sbatch": RUN_AT_ONCE, "srun": PREFLIGHT, "squeue": FORGOTTEN, "sacct": "exit 1"} | scripts)


def calls_of(name):
    path = Path(f"stand-ins/{name}.calls")
    return path.read_text().splitlines() if path.exists() else []


def rendered(job, *options, **keywords):
    (case,) = shunter_json("run", job, *SLURM, "--dry-run", *options, **keywords)["cases"]
    return case["commands"]


def start(*words, env=None):
    """A shunter in the background. What it tells people is in the file `said`."""
    with open("said", "w") as said:
        command = [SHUNTER, *words, "--json"]
        return subprocess.Popen(
            command,
            env=environment(**(env or {})),
            stdout=subprocess.PIPE,
            stderr=said,
            preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # the tests may run under nohup
        )


def cases_of(process, status):
    output = process.communicate(timeout=180)[0]
    assert process.returncode == status, Path("said").read_text()
    return json.loads(output)["cases"]


def wait_for_ranks(count):
    wait_until(lambda: len(list(Path().glob("ready.*"))) == count, 120)


def queued():
    return call("squeue", "--noheader", "--format=%i").stdout.split()


def record_of(case):
    return json.loads((Path(case["dir"]) / "result.json").read_text())


def all_text_under(folder):
    return "".join(path.read_text(errors="replace") for path in Path(folder).rglob("*") if path.is_file())
