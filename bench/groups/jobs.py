"""Resolving, checking and rendering a large matrix of Megatron cases."""

from collections.abc import Iterator
from pathlib import Path

from timing import PLAIN, SHUNTER, Command, Figure, median_seconds

# One validation by Megatron-LM itself, with a warm file cache. It cannot be installed from a package, so it is not run.
MEGATRON_SECONDS = 5.0

JOB = """
name = "sweep"
resources.nodes = 8
container.image = "/images/megatron.sqsh"
[megatron]
script = "/opt/Megatron-LM/pretrain_gpt.py"
model = "llama3-8b"
[megatron.flags]
micro-batch-size = 1
global-batch-size = 512
train-iters = 50
eval-interval = 1000
lr = 3e-4
bf16 = true
mock-data = true
tokenizer-type = "NullTokenizer"
use-distributed-optimizer = true
[[variant]]
when = 'megatron.flags["tensor-model-parallel-size"] > 1'
set = { "megatron.flags.sequence-parallel" = true }
[matrix]
"megatron.flags.tensor-model-parallel-size" = [1, 2, 4, 8]
"""


def dry_run(work: Path, cases: int) -> Command:
    (work / f"{cases}.toml").write_text(f'{JOB}"megatron.flags.seed" = {list(range(1, cases // 4 + 1))}\n')
    return [SHUNTER, "run", f"{cases}.toml", "--site", "dgx-b300", "--dry-run"]


def figures(work: Path) -> Iterator[Figure]:
    few, many = median_seconds([dry_run(work, 100), dry_run(work, 1000)], 1, PLAIN, work)
    yield Figure("1,000 cases / one Megatron validation", many / MEGATRON_SECONDS, 1, f"{many:.2f} s against about 5 s")
    yield Figure("1,000 cases / 100 cases", many / few, 12, f"{many:.2f} s against {few:.2f} s")
