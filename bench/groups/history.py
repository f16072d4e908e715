"""Queries over 100,000 runs, against the same over 1,000; and what the index costs to keep."""

import shutil
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from run_records import write_record
from timing import PLAIN, SHUNTER, Command, Figure, compare

FEW, MANY = 1_000, 100_000
QUERIES = {
    "latest": [],
    "job and label": ["--job", "job-3", "--label", "task=sft", "--json", "--limit", "20"],
    "no match": ["--job", "job-1", "--site", "site-1", "--verdict", "fail", "--label", "task=none"],
    "one commit": ["--label", "task=sft", "--label", "commit=0000011"],
    "one day": ["--since", "2024-01-10", "--until", "2024-01-10", "--csv"],
}


def write_runs(root: Path, count: int) -> None:
    """20 jobs on 3 sites, each run with a label of its own. One in 11 failed, and one in 101 was killed."""
    for i in range(count):
        labels = {"task": "sft" if i % 7 else "pretrain", "commit": f"{i:07x}"}
        verdict = "pass" if i % 11 else "fail"
        folder = write_record(root, i, 500 + i % 13, labels, job=f"job-{i % 20}", site=f"site-{i % 3}", verdict=verdict)
        if i % 101 == 0:
            (folder / "result.json").rename(folder / "job.toml")


def seconds_of(command: Command) -> float:
    start = time.perf_counter()
    subprocess.run(command, env=PLAIN, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def figures(work: Path) -> Iterator[Figure]:
    few, many = work / "few-runs", work / "many-runs"
    write_runs(few, FEW)
    write_runs(many, MANY)
    over_few: Command = [SHUNTER, "history", "--out", few]
    over_many: Command = [SHUNTER, "history", "--out", many]
    rebuild = seconds_of(over_many)
    size = sum(path.stat().st_size for path in (many / ".shunter-index").iterdir())
    yield Figure("index of 100,000 runs, seconds to rebuild", rebuild, 120, f"{size / 1e6:.0f} MB")
    write_record(many, MANY)
    yield Figure(
        "first query after a new run / rebuild", (update := seconds_of(over_many)) / rebuild, 0.1, f"{update:.2f} s"
    )
    for what, options in QUERIES.items():
        yield compare(
            f"history, {what}: 100,000 / 1,000 runs", [*over_many, *options], [*over_few, *options], 5, 10, PLAIN, work
        )
    shutil.rmtree(many)
