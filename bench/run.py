"""Measures shunter against its peers. Run it with `make bench`; docs/benchmarks.md has the method."""

import argparse
import os
import random
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import fake_node
from timing import Command, Figure, compare, median_seconds, peak_megabytes

HERE = Path(__file__).resolve().parent
SHUNTER = HERE.parent / "build/bin/shunter"
BIND = HERE.parent / "build/bin/shunter-bind"
PLAIN = {"PATH": os.environ["PATH"], "HOME": os.environ.get("HOME", "/")}
LABEL = "throughput per GPU"

JUDGE_JOB = r"""
name = "megatron"
command = ["true"]
[metrics.throughput]
pattern = 'throughput per GPU \(TFLOP/s/GPU\): (\S+)'
"""


def write_megatron_log(path: Path, size: int) -> None:
    noise = random.Random(0)
    with path.open("w") as log:
        step = written = 0
        while written < size:
            step += 1
            written += log.write(
                f"55: [default0]: [2026-01-01 00:00:00.000000] iteration {step:8}/ 1000000 | "
                f"consumed samples: {512 * step:12} | elapsed time per iteration (ms): {noise.gauss(2500, 20):.1f} | "
                f"{LABEL} (TFLOP/s/GPU): {noise.gauss(400, 5):.1f} | learning rate: 3.000000E-04 | "
                f"global batch size:   512 | lm loss: {noise.gauss(2, 0.1):.6E} | loss scale: 1.0 | "
                "grad norm: 0.775 | number of nan iterations:   0 |\n"
            )


def bench_judge(work: Path) -> Iterator[Figure]:
    write_megatron_log(work / "big.log", 200_000_000)
    (work / "judge.toml").write_text(JUDGE_JOB)
    judge: Command = [SHUNTER, "judge", "judge.toml", "big.log"]
    yield compare("judge 200 MB / grep -c", judge, ["grep", "-c", LABEL, "big.log"], 6, 3, PLAIN, work)
    yield Figure("judge 200 MB, resident MB", peak_megabytes(judge, work), 32, "")


def bench_run(work: Path, reframe: str) -> Iterator[Figure]:
    (work / "trivial.toml").write_text('name = "trivial"\ncommand = ["echo", "done"]\nsanity.expect = ["done"]\n')
    peer: Command = [reframe, "--checkpath", HERE / "trivial_check.py", "--run"]
    env = {**PLAIN, "HOME": str(work)}
    yield compare("trivial job / ReFrame", [SHUNTER, "run", "trivial.toml"], peer, 0.1, 2, env, work)


def as_rank(size: int) -> dict[str, str]:
    return {**PLAIN, "LOCAL_RANK": "0", "LOCAL_WORLD_SIZE": str(size)}


def on_fake_node(root: Path) -> tuple[Command, Command, dict[str, str]]:
    """Both are asked for the CPUs beside the first GPU."""
    env = {**as_rank(8), "HWLOC_FSROOT": str(root), "HWLOC_COMPONENTS": "linux,stop"}
    return [BIND, "--sysroot", root, "--dry-run", "--json"], ["hwloc-calc", "pci=0000:1a:00.0"], env


def bench_bind(work: Path) -> Iterator[Figure]:
    numactl = ["numactl", "-N0", "-m0", "true"]
    yield compare("shunter-bind / numactl", [BIND, "--", "true"], numactl, 1.25, 200, as_rank(2), work)
    own, peer, env = on_fake_node(fake_node.build(work / "dgx-b300", fake_node.presets()["dgx-b300"]))
    yield compare("dgx-b300 dry run / hwloc-calc", own, peer, 0.2, 20, env, work)


def print_growth(work: Path) -> None:
    print("\nA dry run for one of 8 ranks, on two sockets with 8 GPUs and 8 NICs:")
    print(f"{'CPUs':>6}{'shunter-bind':>15}{'hwloc-calc':>15}")
    for cpus in (16, 64, 256, 1024):
        own, peer, env = on_fake_node(fake_node.build(work / f"cpus-{cpus}", fake_node.dgx(cpus // 4)))
        ours, theirs = median_seconds([own, peer], 10, env, work)
        print(f"{cpus:6}{1000 * ours:12.2f} ms{1000 * theirs:12.2f} ms", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reframe", default="reframe", help="ReFrame's program")
    parser.add_argument("--only", choices=["judge", "run", "bind"], help="run one group")
    arguments = parser.parse_args()
    all_met = True
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        groups = {"judge": bench_judge(work), "run": bench_run(work, arguments.reframe), "bind": bench_bind(work)}
        print(f"{'':32}{'measured':>9}{'limit':>7}")
        for name, figures in groups.items():
            for figure in figures if arguments.only in (None, name) else ():
                verdict = "met" if figure.met else "MISSED"
                print(f"{figure.what:32}{figure.value:9.3g}{figure.limit:7g}  {verdict:8}{figure.detail}", flush=True)
                all_met &= figure.met
        if arguments.only in (None, "bind"):
            print_growth(work)
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
