"""Files of format 1, which every later version must read. The tests work on copies; never edit the originals."""

import json
import shutil
from pathlib import Path

import pytest

from harness import ROOT, explained, run_case, shunter, shunter_json

RUNS = Path("runs")
PASSED = RUNS / "20261225-164220-kept-code-0"
FAILED = RUNS / "20261225-164220-kept-code-3"
INDEX = RUNS / ".shunter-index/index-1.sqlite"


@pytest.fixture(autouse=True)
def copy_of_the_fixtures(in_scratch_folder):
    shutil.copytree(ROOT / "tests/fixtures/format-1", ".", dirs_exist_ok=True)


def values(settings):
    return {key: setting["value"] for key, setting in settings.items()}


def recorded(run):
    return json.loads((run / "result.json").read_text())


def listed(*filters):
    done = shunter("history", "--out", RUNS, "--json", *filters)
    assert done.stderr == ""  # so the index was not taken for damaged, and no record was skipped
    return json.loads(done.stdout)["runs"]


def test_the_job_means_what_it_meant():
    cases = explained("job.toml")
    for settings, run in zip(cases, (PASSED, FAILED), strict=True):
        then = values(recorded(run)["settings"]) | {"tuner.table": str(Path("tuner.conf").resolve())}
        assert then.items() <= values(settings).items()


def test_the_job_runs_to_the_same_result():
    case = run_case("job.toml", "--set", "vars.code=0")
    for key in ("name", "verdict", "reasons", "exit_code", "metrics"):
        assert case[key] == recorded(PASSED)[key]


def test_the_site_and_its_rules_mean_what_they_meant():
    common = {
        "site.name": "north",
        "site.description": "A site as format 1 has it",
        "scheduler": "slurm",
        "node.gpu": "h100",
        "launch.launcher": "srun",
        "launch.modules": ["cuda/12.8"],
        "slurm.account": "training",
        "slurm.exclusive": True,
        "bind.mem": "bind",
        "launch.retries": 2,
    }
    for site, own, warns in (
        ("site.toml", {"slurm.partition": "small", "slurm.qos": "short", "node.gpus": 4}, True),
        ("site.toml:large", {"slurm.partition": "large", "env.NCCL_DEBUG": "WARN", "node.gpus": 8}, False),
    ):
        assert (common | own).items() <= values(explained("job.toml", "--site", site)[0]).items()
        said = shunter("explain", "job.toml", "--site", site).stderr
        assert ("These nodes have 4 GPUs" in said and "use the partition large" in said) == warns
    rules = {rule["id"] for rule in shunter_json("rules", "--rules", "rules.toml")["rules"]}
    assert {"gpt-binds-memory", "retry-for-each-node", "eight-gpus"} <= rules
    assert "b300-llama-pretrain" not in rules


def test_the_tuner_table_has_the_rules_and_the_digest_that_it_had():
    expected = {"rules": 4, "digest": "829cdeba0755d80e", "problems": []}
    assert expected.items() <= shunter_json("tune", "lint", "tuner.conf").items()


def test_the_runs_are_listed_whole_through_the_copied_index():
    assert INDEX.exists()
    for run, folder in zip(listed(), (FAILED, PASSED), strict=True):
        then = recorded(folder)
        for key in ("name", "verdict", "reasons", "exit_code", "metrics", "job", "site", "labels", "nodes", "started"):
            assert run[key] == then[key]
        assert run["dir"] == str(folder.resolve())
    assert [run["name"] for run in listed("--verdict", "pass", "--label", "family=gpt")] == ["kept[code=0]"]


def test_a_copied_index_does_not_speak_for_other_folders():
    shutil.rmtree(FAILED)
    shutil.copytree(ROOT / "tests/fixtures/runs-format-1", RUNS, dirs_exist_ok=True)
    assert [run["name"] for run in listed()] == ["kept[code=0]", "released", "released"]


def test_the_runs_can_be_waited_for_compared_and_reported():
    assert shunter_json("wait", PASSED)["cases"][0]["metrics"] == recorded(PASSED)["metrics"]
    assert shunter_json("wait", FAILED, status=1)["cases"][0]["reasons"] == ["rank 0 exited with status 3"]
    assert "env.MODE: plain -> failing" in shunter("history", "diff", PASSED, FAILED, "--out", RUNS).stdout
    assert "rank 0 exited with status 3" in shunter("report", "--out", RUNS, "--markdown", "-").stdout


@pytest.mark.parametrize(("run", "status"), [(PASSED, 0), (FAILED, 1)])
def test_a_run_that_ended_unattended_is_judged_from_its_stored_case(run, status):
    then = recorded(run)
    (run / "result.json").unlink()
    (case,) = shunter_json("wait", run, status=status)["cases"]
    for key in ("name", "verdict", "reasons", "exit_code", "metrics"):
        assert case[key] == then[key]
    assert values(recorded(run)["settings"]) == values(then["settings"])
