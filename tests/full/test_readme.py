"""The README's commands and its job, with real PyTorch on a real Slurm. tests/package runs its `make demo`."""

import os
import re
from pathlib import Path

from harness import ROOT, SHUNTER, call, explained
from slurm_lab import empty_queue  # noqa: F401

README = (ROOT / "README.md").read_text()


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```$", README, re.M | re.S)


def test_the_commands_run_as_written():
    env = {"PATH": f"{SHUNTER.parent}:{os.environ['PATH']}", "HOME": Path.cwd()}
    done = call("sh", "-ec", "exec 2>&1\n" + "".join(blocks("sh")), env=env, timeout=900)
    assert done.stdout.count("PASS tiny-gpt") == 2
    assert "tiny-gpt" in Path("report.html").read_text()
    assert re.search(r"#SBATCH --partition=gpu.*ACCEPT.*triad GB/s.*training done", done.stdout, re.S)


def test_the_job_is_valid():
    (job,) = blocks("toml")
    Path("job.toml").write_text(job)
    (case,) = explained("job.toml")
    assert case["metrics.throughput.tolerance"]["value"] == 0.05
