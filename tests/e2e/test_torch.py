"""With real PyTorch."""

import json
import re
from pathlib import Path

import pytest

from harness import BIND, ROOT, call, ids, log_of, need, run_case, shunter_json, torchrun, write_job
from launcher_contract import LauncherContract

pytestmark = pytest.mark.torch


@pytest.fixture(autouse=True)
def has_torch():
    need("torchrun")


class TestTorchrun(LauncherContract):
    options = ("--set", "launch.launcher=torchrun")


def test_tiny_gpt_trains_under_both_launchers():
    cases = shunter_json("run", ROOT / "examples/tiny-gpt/job.toml", timeout=600)["cases"]
    assert [case["name"] for case in cases] == ["tiny-gpt[launcher=local]", "tiny-gpt[launcher=torchrun]"]
    for case, launcher in zip(cases, ("local", "torchrun"), strict=True):
        losses = [float(loss) for loss in re.findall(r"loss: (\S+)", log_of(case))]
        assert losses[-1] < losses[0] / 2
        assert case["metrics"]["throughput"]["value"] > 0
        ranks = json.loads((Path(case["dir"]) / "placement.json").read_text())["ranks"]
        assert [rank["launcher"] for rank in ranks] == [launcher] * 2


def test_importing_torch_leaves_the_mask_alone():
    (rank,) = shunter_json("plan", "--ranks", 1)["ranks"]
    done = call(
        BIND, "--", "python3", "-c", "import os, torch; print(*os.sched_getaffinity(0), sep=',')", env=torchrun(0, 1)
    )
    assert ids(done.stdout.strip()) == ids(rank["cpus"])


def test_a_launcher_that_fails_by_itself_is_blamed():
    case = run_case(write_job(["true"], "[launch]\nlauncher = 'torchrun'\nargs = ['--no-such-option']"), status=1)
    assert case["reasons"] == ["torchrun exited with status 2"]
