"""Judging a long log, against grep."""

import random
from collections.abc import Iterator
from pathlib import Path

from timing import PLAIN, SHUNTER, Command, Figure, compare, peak_megabytes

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


def figures(work: Path) -> Iterator[Figure]:
    write_megatron_log(work / "big.log", 200_000_000)
    (work / "judge.toml").write_text(JUDGE_JOB)
    judge: Command = [SHUNTER, "judge", "judge.toml", "big.log"]
    yield compare("judge 200 MB / grep -c", judge, ["grep", "-c", LABEL, "big.log"], 6, 3, PLAIN, work)
    yield Figure("judge 200 MB, resident MB", peak_megabytes(judge, work), 32, "")
