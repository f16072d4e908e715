"""Timing whole commands against a peer, in the same run."""

import json
import os
import shlex
import statistics
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]
ROUNDS = 5
ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / os.environ.get("SHUNTER_BUILD", "build")
SHUNTER = BUILD / "bin/shunter"
BIND = BUILD / "bin/shunter-bind"
TOOLS = Path(subprocess.check_output([ROOT / "scripts/setup", "--tools-dir"], text=True).strip())
PLAIN = {"PATH": os.environ["PATH"], "HOME": os.environ.get("HOME", "/")}


@dataclass
class Figure:
    what: str
    value: float
    limit: float
    detail: str

    @property
    def met(self) -> bool:
        return self.value <= self.limit


def median_seconds(commands: Sequence[Command], runs: int, env: Mapping[str, str], cwd: Path) -> list[float]:
    """The commands take turns, so that a change in the machine's load meets them all. Output goes to a pipe."""
    times: list[list[float]] = [[] for _ in commands]
    lines = [shlex.join(map(str, command)) for command in commands]
    with tempfile.NamedTemporaryFile() as report:
        options = ["--shell=none", "--output=pipe", "--warmup=1", f"--runs={runs}", f"--export-json={report.name}"]
        for _ in range(ROUNDS):
            done = subprocess.run(["hyperfine", *options, *lines], env=env, cwd=cwd, capture_output=True, text=True)
            if done.returncode != 0:
                raise SystemExit(f"{lines} failed:\n{done.stderr}")
            for samples, result in zip(times, json.loads(Path(report.name).read_text())["results"], strict=True):
                samples.extend(result["times"])
    return [statistics.median(samples) for samples in times]


def compare(
    what: str, own: Command, peer: Command, limit: float, runs: int, env: Mapping[str, str], cwd: Path
) -> Figure:
    ours, theirs = median_seconds([own, peer], runs, env, cwd)
    return Figure(what, ours / theirs, limit, f"{1000 * ours:.2f} ms against {1000 * theirs:.2f} ms")


def peak_megabytes(command: Command, cwd: Path) -> float:
    done = subprocess.run(
        ["/usr/bin/time", "--format=%M", *command], cwd=cwd, capture_output=True, text=True, check=True
    )
    return int(done.stderr.split()[-1]) * 1024 / 1e6
