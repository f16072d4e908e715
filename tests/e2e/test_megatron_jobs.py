"""[megatron] and [bridge] in a job, `check JOB`, and the portability lint."""

import json
from pathlib import Path

import pytest

from harness import explained, log_of, run_case, shunter, shunter_json, write_job

JOB = """
name = "m"
resources.ranks_per_node = 2
{top}
[megatron]
script = "${{job_dir}}/pretrain.sh"
python = ["sh"]
model = "llama3-8b"
[megatron.flags]
micro-batch-size = 1
global-batch-size = 8
train-iters = 4
eval-interval = 100
lr = 3e-4
bf16 = true
fp16 = false
mock-data = true
tokenizer-type = "NullTokenizer"
{flags}
"""


def step(number, tflops, loss=2.0):
    return (
        f" [2026-01-01 00:00:00.000000] iteration {number:8}/       4 | consumed samples: 8 |"
        f" elapsed time per iteration (ms): {1e5 / tflops:.1f} | throughput per GPU (TFLOP/s/GPU): {tflops} |"
        f" lm loss: {loss} | number of nan iterations:   0 |\n"
    )


LOG = step(1, 2.0, 9.0) + step(2, 400.0) + step(3, 500.0, 1.5) + "[after training is done] datetime: now\n"


def megatron_job(top="", flags=""):
    Path("train.log").write_text(LOG)
    Path("pretrain.sh").write_text('[ "$RANK" = 0 ] || exit 0\nprintf "<%s>" "$@"\necho\ncat train.log\n')
    Path("job.toml").write_text(JOB.format(top=top, flags=flags))
    return "job.toml"


def test_the_table_builds_the_command_and_brings_the_metrics():
    flags = 'num-layers = 2\nsave = "${run_dir}/a b"\nsave-interval = 9\nswiglu = false\nprofile-ranks = [0, 1]'
    case = run_case(megatron_job(flags=flags), "--set", "node.gpu=h100")
    log = log_of(case)
    for words in ("<--num-layers><2>", "<--hidden-size><4096>", "<--bf16><--", "<--profile-ranks><0><1>", "<3e-4>"):
        assert words in log
    assert f"<--save><{case['dir']}/a b>" in log
    assert "--swiglu" not in log and "--fp16" not in log and log.count("--num-layers") == 1
    values = {name: metric["value"] for name, metric in case["metrics"].items()}
    assert values == pytest.approx({"throughput": 450, "step_time": 225, "loss": 1.5, "mfu": 45000 / 989}, rel=1e-4)


def test_judge_knows_the_same_metrics_and_the_peak_follows_the_precision():
    job = megatron_job(flags='fp8-format = "hybrid"')
    (case,) = shunter_json("judge", job, "train.log", "--set", "node.gpu=h100")["cases"]
    assert case["metrics"]["mfu"]["value"] == pytest.approx(45000 / 1979, rel=1e-4)


@pytest.mark.parametrize(
    "log", [LOG.replace("1.5", "NAN"), LOG.replace("[after", "[before"), LOG.replace(":   0 |", ":   3 |")]
)
def test_an_unhealthy_log_fails(log):
    shunter("judge", megatron_job(), "-", input=log, status=1)


def test_every_case_is_checked_before_any_starts():
    job = megatron_job('matrix."megatron.flags.global-batch-size" = [8, 7]')
    good, bad = shunter_json("run", job, status=1)["cases"]
    assert (good["verdict"], bad["verdict"]) == ("skip", "fail")
    assert "--global-batch-size" in bad["reasons"][0]
    assert not list(Path().glob("shunter-runs/*/output.log"))
    checked = shunter_json("check", job, status=1)
    assert [case["verdict"] for case in checked["cases"]] == ["accept", "reject"]
    assert {problem["case"] for problem in checked["problems"]} == {"m[global-batch-size=7]"}
    assert shunter_json("check", job, "--world-size", "1")["verdict"] == "accept"


def test_a_job_is_checked_with_its_own_variables_and_can_waive_a_rule():
    parallel = "tensor-model-parallel-size = 2"
    rejected = shunter_json("check", megatron_job(flags=parallel), env={"CUDA_DEVICE_MAX_CONNECTIONS": 1}, status=1)
    rule = rejected["problems"][0]["rule"]
    shunter("check", "job.toml", "--set", f"megatron.waive={rule}")
    accepted = shunter_json("check", megatron_job("env.CUDA_DEVICE_MAX_CONNECTIONS = 1", parallel))
    assert accepted["derived"] == {"data_parallel_size": 1, "global_batch_size": 8}
    assert accepted["memory"]["peak_bytes"] > 0


def test_an_inherited_variable_that_would_stop_megatron_is_named():
    job = megatron_job(flags='use-megatron-fsdp = true\nckpt-format = "fsdp_dtensor"')
    (problem,) = shunter_json("check", job, env={"CUDA_DEVICE_MAX_CONNECTIONS": 1})["problems"]
    assert "CUDA_DEVICE_MAX_CONNECTIONS from your environment" in problem["message"]


def test_a_job_that_is_not_the_model_of_its_label_gets_a_warning():
    labelled = 'labels.model = "llama3-8b"'
    assert shunter_json("check", megatron_job(labelled))["problems"] == []
    (problem,) = shunter_json("check", megatron_job(labelled, "swiglu = false"))["problems"]
    assert (problem["severity"], problem["flags"]) == ("warning", ["--swiglu"])
    assert (
        "did you mean 'llama3-70b'" in shunter("check", "job.toml", "--set=megatron.model=lama3-70b", status=2).stderr
    )


def test_a_policy_may_change_a_flag_of_the_preset():
    Path("r.toml").write_text("[[rule]]\nid = 'r'\nset = { 'megatron.flags.seq-length' = 4096 }\nbecause = 'x'")
    assert explained(megatron_job(), "--rules", "r.toml")[0]["megatron.flags.seq-length"]["value"] == 4096


def test_a_variant_can_unset_a_flag_of_the_preset():
    job = megatron_job(flags="[[variant]]\nwhen = 'true'\nunset = ['megatron.flags.swiglu']")
    assert "megatron.flags.swiglu" not in explained(job)[0]
    (problem,) = shunter_json("check", job, "--set", "name=llama3-8b")["problems"]
    assert problem["rule"] == "label-matches-preset"


def test_one_rule_file_serves_jobs_and_command_lines_and_never_sees_a_secret():
    rule = "require = 'args[\"num_layers\"] > 0 and node.gpus == nil and env.HF_TOKEN == nil'"
    Path("r.toml").write_text(f"[[rule]]\nid = 'r'\n{rule}\nbecause = 'x {{{{ env.HF_TOKEN }}}}'")
    job = megatron_job('env.HF_TOKEN = "${HF_TOKEN}"')
    for target in ([job], ["--", "--num-layers", "2"]):
        said = shunter("check", "--rules", "r.toml", *target, env={"HF_TOKEN": "hunter2"}, status=1).stdout
        assert "x ${HF_TOKEN}" in said and "hunter2" not in said


def test_a_bridge_file_is_checked_before_launch():
    Path("bridge.yaml").write_text("dist:\n  use_megatron_fsdp: true\n  use_torch_fsdp2: true\n")
    job = write_job(["touch", "ran"], 'bridge.config = "bridge.yaml"')
    assert "fsdp" in run_case(job, status=1)["reasons"][0].lower()
    assert not Path("ran").exists()
    Path("bridge.yaml").write_text("ddp:\n  use_megatron_fsdp: true\n  reuse_grad_buf_for_mxfp8_param_ag: true\n")
    assert "ddp.reuse_grad_buf_for_mxfp8_param_ag from true to false" in shunter("run", job).stderr


def test_bridge_metrics():
    lines = [
        f"Step Time : {time}s GPU utilization: {rate}MODEL_TFLOP/s/GPU\n" for time, rate in ((90.5, 3), (14.18, 1264.8))
    ]
    (case,) = shunter_json("judge", write_job(["true"], "bridge.metrics = true"), "-", input="".join(lines))["cases"]
    assert {name: metric["value"] for name, metric in case["metrics"].items()} == {
        "throughput": 1264.8,
        "step_time": 14.18,
    }


def lint(command, rest=""):
    return [
        problem["rule"] for problem in shunter_json("check", write_job(command, rest), env={"USER": "u"})["problems"]
    ]


@pytest.mark.parametrize(
    "word",
    [
        "/home/alice/${USER}",
        "/u/eve/x",
        "--data=/capstor/scratch/cscs/bob/d",
        "${DATA:-/users/carol}",
        "/opt/x:/scratch/dan/lib",
    ],
)
def test_someones_own_folder_is_found(word):
    assert lint(["echo", word]) == ["personal-path"]


def test_portable_words_are_left_alone():
    words = [
        "/home/${USER}/x",
        "/scratch/shared/x",
        "${job_dir}/home/x",
        "https://example.org/users/x",
        "/scratch",
        "-1 2",
        "--a=b c",
    ]
    assert lint(["echo", *words]) == []


def test_a_flag_joined_to_its_value_is_found_also_before_a_run():
    assert lint(["echo", "--lr 3e-4"]) == ["flag-and-value-joined"]
    assert '["--lr", "3e-4"]' in shunter("run", "job.toml").stderr
    assert lint(["echo", "--lr 3e-4"], 'waive = ["flag-and-value-joined"]') == []


def test_a_path_that_the_container_cannot_see_is_found():
    container = '[container]\nengine = "pyxis"\nimage = "/images/a.sqsh"\nmounts = '
    command = ["/usr/bin/python3", "${job_dir}/train.py", "--data=/datasets/c4", "${run_dir}/out"]
    assert lint(command, container + json.dumps(["/data"])) == ["path-not-mounted"] * 2
    assert lint(command, container + json.dumps(["/store/sets:/datasets", "${job_dir}"])) == []
