"""A decision of the tuner plugin with 1,000 rules, against a plugin that does nothing."""

import os
import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path

from timing import BUILD, ROOT, ROUNDS, Figure

PLUGIN = BUILD / "lib/libnccl-tuner-shunter.so"
COLLECTIVES = ["broadcast", "reduce", "allgather", "reducescatter", "allreduce"]
STEPS = 200


def table() -> str:
    """For each collective, equal logarithmic steps from 8 B to 8 GiB. The smallest are less than a byte wide."""
    ends = [int(8 * 2 ** (30 * step / STEPS)) for step in range(STEPS + 1)]
    return "".join(
        f"{collective},{ends[step]},{ends[step + 1] - 1},ring,{('ll', 'll128', 'simple')[step % 3]},{step % 8},-1,-1\n"
        for collective in COLLECTIVES
        for step in range(STEPS)
    )


def compile_optimised(source: str, output: Path, *options: str) -> None:
    command = [os.environ.get("CXX", "c++"), "-std=c++20", "-O2", f"-I{ROOT}/src", f"{ROOT}/tests/plugin/{source}"]
    subprocess.run([*command, "-o", str(output), *options], check=True)


def nanoseconds(host: Path, plugin: Path, env: dict[str, str]) -> float:
    commands = "init 16 2\ntime 1000000\n"
    done = subprocess.run([host, plugin, "6"], input=commands, env=env, capture_output=True, text=True, check=True)
    started, time = done.stdout.split()
    if started != "ok" or done.stderr:
        raise SystemExit(f"{plugin} did not start cleanly:\n{done.stderr}")
    return float(time)


def figures(work: Path) -> Iterator[Figure]:
    compile_optimised("host.cpp", work / "host", "-pthread", "-ldl")
    compile_optimised("empty_plugin.cpp", work / "empty.so", "-shared", "-fPIC")
    (work / "table.conf").write_text(table())
    tuning = {"NCCL_TUNER_CONFIG_FILE": str(work / "table.conf")}
    recording = {**tuning, "NCCL_TUNER_PLUGIN_SAVE_REQUESTS": "TRUE", "NCCL_TUNER_TUNING_FILE": str(work / "r.csv")}
    runs = [(work / "empty.so", tuning), (PLUGIN, tuning), (PLUGIN, recording)]
    rounds = [[nanoseconds(work / "host", plugin, env) for plugin, env in runs] for _ in range(ROUNDS)]
    empty, plain, recorded = map(statistics.median, zip(*rounds, strict=True))
    yield Figure("tuner, 1,000 rules / empty plugin", plain / empty, 4, f"{plain:.1f} ns against {empty:.1f} ns")
    yield Figure("tuner, recording / empty plugin", recorded / empty, 8, f"{recorded:.1f} ns against {empty:.1f} ns")
