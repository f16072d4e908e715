"""The jobs that `shunter init` copies. What needs GPUs is resolved and checked, and run with a stand-in."""

import itertools
import json
import re
from pathlib import Path

import pytest

from harness import call, log_of, need, run_case, shunter, shunter_json

MI300 = ("--site", "mi300a-slingshot")
B300 = ("--site", "dgx-b300")
SWITCHES = {
    **dict.fromkeys(["fp8", "recompute", "fsdp", "gemm_tuning", "checkpoints", "wandb"], (False, True)),
    "datasets": ("", "/data/tokens"),
}


def copy_of(name):
    shunter("init", name)
    return Path(name) / "job.toml"


def sets(**values):
    return [word for key, value in values.items() for word in ("--set", f"{key.replace('__', '.')}={value}")]


def explained(job, *options, **keywords):
    """The cases, with each setting as its bare value."""
    cases = shunter_json("explain", job, *options, **keywords)["cases"]
    return [{**case, **{key: each["value"] for key, each in case["settings"].items()}} for case in cases]


def flags(case, *names):
    return [case.get(f"megatron.flags.{name}") for name in names]


def layout(case):
    sizes = flags(case, *(f"{kind}-parallel-size" for kind in ("tensor-model", "pipeline-model", "context")))
    return (case["resources.nodes"] * case["resources.ranks_per_node"], *(size or 1 for size in sizes))


def complaints(case):
    corrections = [notice for notice in case.get("notices", []) if "Megatron will change" in notice]
    return case.get("rejections", []) + case.get("warnings", []) + corrections


def test_the_mi300_job_has_the_published_layouts_and_megatron_changes_nothing():
    small, large = explained(copy_of("megatron-mi300"), *MI300, env={"SCRATCH": "/scratch/someone"})
    assert (layout(small), layout(large)) == ((64, 1, 1, 1), (128, 4, 8, 1))
    assert flags(small, "global-batch-size", "seq-length", "swiglu", "vocab-size") == [512, 8192, True, 128256]
    assert flags(large, "global-batch-size", "num-layers") == [1024, 80]
    assert small["env.HF_HOME"] == "/scratch/someone/.cache/huggingface"
    assert complaints(small) == complaints(large) == []


def test_the_mi300_job_runs_on_any_nodes_that_its_layout_allows():
    small, large = explained(copy_of("megatron-mi300"), *MI300, *sets(resources__nodes=3), status=None)
    assert (flags(small, "global-batch-size"), complaints(small)) == ([96], [])
    assert "12 ranks" in large["rejections"][0]


@pytest.mark.release
def test_every_switch_changes_what_runs_and_every_combination_passes():
    job = copy_of("megatron-mi300")
    axes = "".join(f'"vars.{name}" = {json.dumps(values)}\n' for name, values in SWITCHES.items())
    job.write_text(job.read_text().replace("[matrix]\n", f"[matrix]\n{axes}"))
    cases = explained(job, *MI300, env={"WANDB_API_KEY": "key"})
    assert len(cases) == 2 * 2 ** len(SWITCHES)
    assert [text for case in cases for text in complaints(case)] == []
    launched = {
        str([item for item in case.items() if item[0].startswith(("megatron.flags.", "env."))]) for case in cases
    }
    assert len(launched) == len(cases)


def test_every_switch_changes_the_batch_script():
    job = copy_of("megatron-mi300")

    def script(**switch):
        options = sets(labels__model="llama3-8b", **switch)
        return shunter("run", job, *MI300, *options, "--dry-run", env={"WANDB_API_KEY": "key"}).stdout

    plain = script()
    assert "torchrun" in plain
    for name, value, text in [
        ("fp8", "true", "--fp8-format hybrid"),
        ("recompute", "true", "--recompute-granularity full"),
        ("fsdp", "true", "--use-torch-fsdp2"),
        ("gemm_tuning", "false", "TE_HIPBLASLT_TUNING_ALGO_COUNT"),
        ("libfabric", "false", "AWS Libfabric"),
        ("datasets", Path.cwd(), "--mock-data"),
        ("checkpoints", "true", "--save-interval"),
        ("wandb", "true", "--wandb-project"),
    ]:
        assert (text in script(**{f"vars__{name}": value})) != (text in plain), name


def test_wandb_without_its_key_is_refused_before_anything_starts():
    done = shunter("run", copy_of("megatron-mi300"), *MI300, *sets(vars__wandb="true"), "--dry-run", status=2)
    assert "WANDB_API_KEY is not set" in done.stderr


def test_the_twelve_b300_cases_pass_and_bind_to_their_numa_node():
    cases = explained(copy_of("llama-b300"), *B300)
    assert [(case["labels.recipe"], case["labels.precision"]) for case in cases] == list(
        itertools.product(["llama3_8b", "llama3_70b", "llama31_405b"], ["bf16", "fp8_cs", "fp8_mx", "nvfp4"])
    )
    assert [layout(case) for case in cases] == [
        *[(8, 1, 1, 1)] * 4,
        *[(64, 1, 1, 1)] * 2,
        *[(64, 1, 4, 1)] * 2,
        *[(128, 2, 1, 1), (128, 4, 8, 1), (128, 2, 8, 2), (128, 4, 8, 1)],
    ]
    assert [flags(case, "fp8-recipe", "fp4-recipe") for case in cases] == 3 * [
        [None, None],
        ["tensorwise", None],
        ["mxfp8", None],
        [None, "nvfp4"],
    ]
    for case in cases:
        assert (case["bind.cpus"], case["bind.mem"], case["bind.priority_cores"]) == ("numa", "bind", "off")
        assert [text for text in complaints(case) if "[may-not-fit]" not in text] == []


@pytest.mark.parametrize(("name", "site"), [("megatron-mi300", B300), ("llama-b300", MI300), ("bridge-recipe", MI300)])
def test_a_site_with_other_gpus_skips_the_job(name, site):
    cases = shunter_json("run", copy_of(name), *site, status=1)["cases"]
    assert {case["verdict"] for case in cases} == {"skip"}
    assert "node.gpu" in cases[0]["reasons"][0]


@pytest.mark.parametrize("name", ["llama-b300", "bridge-recipe", "all-reduce"])
def test_the_image_is_fetched_with_the_sites_engine(name):
    job = copy_of(name)
    job.write_text(re.sub(r'(?m)^("labels.\w+" = \["\w+").*', r"\1]", job.read_text()))
    (pulled,) = explained(job, *B300, *sets(container__engine="apptainer"))
    assert pulled["setup.image.command"][::3] == ["apptainer", "docker://nvcr.io/nvidia/nemo:26.08"]
    (bare,) = explained(job, *B300, *sets(container__engine="none"))
    assert "setup.image.command" not in bare
    assert "container.image" not in bare


STAND_IN = r"""
echo "arguments: $*"
for step in 1 2 3 4 5 6 7; do
  echo " iteration $step/ 7 | elapsed time per iteration (ms): 900.0 |" \
    "throughput per GPU (TFLOP/s/GPU): $((step == 1 ? 3 : 450)).0 | lm loss: 1.1E+01 |"
  echo "Step Time : 0.90s GPU utilization: $((step == 1 ? 3 : 450)).0MODEL_TFLOP/s/GPU"
done
echo "[after training is done] datetime: now"
"""


def run_with_stand_in(name, gpu, step, **settings):
    """On one rank, with a script in place of Python and an empty folder in place of the clone."""
    Path("bin").mkdir()
    Path("bin/python3").write_text(f"#!/bin/sh{STAND_IN}")
    Path("bin/python3").chmod(0o755)
    Path("site.toml").write_text(
        f'node.gpu = "{gpu}"\ncontainer.engine = "none"\nenv.prepend.PATH = "{Path.cwd()}/bin"\n'
    )
    options = sets(
        **{f"setup__{step}__command": '["mkdir", "${output}"]'},
        resources__nodes=1,
        resources__ranks_per_node=1,
        launch__launcher="local",
        vars__steps=7,
        **settings,
    )
    return run_case(copy_of(name), "--site", "site.toml", *options, env={"SCRATCH": Path.cwd()})


@pytest.mark.parametrize(
    ("name", "gpu", "step", "settings", "arguments"),
    [
        (
            "megatron-mi300",
            "mi300x",
            "megatron",
            {"labels__model": "llama3-8b", "vars__fp8": "true"},
            "--fp8-format hybrid",
        ),
        (
            "llama-b300",
            "b300",
            "megatron",
            {"labels__recipe": "llama3_8b", "labels__precision": "nvfp4"},
            "--fp4-format e2m1",
        ),
        ("bridge-recipe", "b300", "bridge", {}, "--model_recipe_name qwen3_30b_a3b --task pretrain"),
    ],
)
def test_a_training_job_is_judged_without_its_first_step(name, gpu, step, settings, arguments):
    case = run_with_stand_in(name, gpu, step, **settings)
    assert case["metrics"]["throughput"]["value"] == 450
    assert case["metrics"]["throughput"]["samples"] < 7
    assert arguments in log_of(case)


def test_the_clone_is_of_the_pinned_commit():
    need("git")
    git = ["git", "-C", "origin", "-c", "user.name=test", "-c", "user.email=test@example.org"]
    call("git", "init", "origin")
    for message in ("pinned", "later"):
        call(*git, "commit", "--allow-empty", "-m", message)
    pinned = call(*git, "rev-parse", "HEAD~").stdout.strip()
    for name, site, step in [("megatron-mi300", MI300, "megatron"), ("bridge-recipe", B300, "bridge")]:
        command = explained(copy_of(name), *site)[0][f"setup.{step}.command"]
        call(*command[:-3], "origin", pinned, step)
        assert call("git", "-C", step, "log", "-1", "--format=%s").stdout == "pinned\n"


@pytest.mark.torch
def test_all_reduce_measures_gloo_where_there_is_no_gpu():
    case = run_case(
        copy_of("all-reduce"), *sets(vars__mib=1, vars__rounds=4, vars__device="cpu", resources__ranks_per_node=2)
    )
    assert case["metrics"]["bus_bandwidth"]["samples"] == 2
    milliseconds, bandwidth = map(float, re.search(r"ms: (\S+)  bus GB/s: (\S+)", log_of(case)).groups())
    assert bandwidth == pytest.approx(2**20 / milliseconds / 1e6, rel=0.05)  # of two ranks, each sends the size once


def test_all_reduce_insists_on_gpus_where_the_site_has_them():
    (case,) = explained(copy_of("all-reduce"), *MI300)
    assert (case["command"][-1], case["resources.nodes"]) == ("gpu", 2)
    assert case["setup.image.command"][-1].startswith("docker://rocm/")


def test_node_bandwidth_runs_the_real_probe():
    case = run_case(copy_of("node-bandwidth"), *sets(vars__time="0.1s", resources__ranks_per_node=1))
    assert case["metrics"]["slowest_node"]["value"] > 0
    assert "nodes compared: 1" in log_of(case)


@pytest.mark.parametrize(
    ("figures", "least", "slow"),
    [
        ("a:100 a:100 b:95 b:99 c:100 c:101", 0, None),
        ("a:100 a:100 b:140 b:60 c:100 c:101", 0, "b"),
        ("a:100 b:85", 0, "b"),
        ("a:50 b:51", 90, "a b"),
    ],
)
def test_node_bandwidth_names_the_slow_nodes(figures, least, slow):
    """Each rank takes its node's name and its bandwidth from `figures`."""
    Path("rank").write_text(
        f'#!/bin/sh\npair=$(echo {figures} | cut -d " " -f $((RANK + 1)))\n'
        'SLURMD_NODENAME=${pair%:*} exec "$@" echo "triad GB/s: ${pair#*:}"\n'
    )
    job = copy_of("node-bandwidth")
    job.write_text(
        re.sub(r'  "\$\{shunter\}.*\n', "", job.read_text()).replace('  "sh", ', '  "sh", "${job_dir}/../rank", "sh", ')
    )
    options = sets(resources__ranks_per_node=len(figures.split()), vars__least=least)
    case = run_case(job, *options, status=1 if slow else 0)
    assert [re.search(r"slow nodes: ([a-c ]+) \(", reason)[1] for reason in case["reasons"]] == ([slow] if slow else [])
