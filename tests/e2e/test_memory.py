"""Will it fit? The estimate, the warnings and --suggest, through `shunter check`."""

import json
from pathlib import Path

import pytest

from harness import ROOT, shunter, shunter_json

LLAMA_8B = """
--num-layers 32 --hidden-size 4096 --ffn-hidden-size 14336 --num-attention-heads 32 --group-query-attention
--num-query-groups 8 --swiglu --normalization RMSNorm --position-embedding-type rope --disable-bias-linear
--untie-embeddings-and-output-weights --seq-length 8192 --max-position-embeddings 8192 --bf16 --micro-batch-size 1
--tokenizer-type NullTokenizer --vocab-size 128256 --mock-data --train-iters 10 --eval-interval 10 --eval-iters 0
""".split()  # noqa: SIM905
EXPERTS = ["--num-experts", "8", "--moe-ffn-hidden-size", "2048", "--num-layers", "13"]
PRESET_JOB = """
[megatron]
script = "pretrain_gpt.py"
model = "${labels.model}"
flags = { bf16 = true, micro-batch-size = 1, train-iters = 10, eval-interval = 10, mock-data = true }
"""


def check(options, *flags, **keywords):
    return shunter("check", *options.split(), "--", *LLAMA_8B, *flags, **keywords)


def report(options, *flags, **keywords):
    return json.loads(check(f"--json {options}", *flags, **keywords).stdout)


def test_each_stage_has_a_byte_count_and_no_gpu_means_no_advice():
    answer = report("--world-size 4", "--pipeline-model-parallel-size", 4, "--micro-batch-size", 16)
    memory = answer["memory"]
    assert answer["problems"] == []
    assert memory["parameters"] == 8_030_261_248
    assert memory["peak_bytes"] == max(memory["stages"]) > 200e9
    assert [sum(stage.values()) - stage["layers"] for stage in memory["breakdown"]] == memory["stages"]


def test_hardware_warnings_do_not_reject():
    answer = report("--world-size 8 --gpu A100", "--fp8-format", "hybrid")
    assert answer["verdict"] == "accept"
    assert [(problem["rule"], problem["severity"]) for problem in answer["problems"]] == [
        ("gpu-lacks-precision", "warning"),
        ("will-not-fit", "warning"),
    ]


@pytest.mark.parametrize("model", [[], EXPERTS], ids=["dense", "experts"])
def test_suggestions_for_a_rejected_layout_pass_with_the_memory_that_they_state(model):
    options = "--world-size 8 --gpu h100"
    suggestions = report(f"{options} --suggest", *model, "--tensor-model-parallel-size=16", status=1)["suggestions"]
    assert len(suggestions) == 10
    for each in suggestions[::3]:
        again = json.loads(
            shunter("check", "--json", *options.split(), "--", *each["command_line"], env=each["env"]).stdout
        )
        assert again["problems"] == []
        assert again["memory"]["peak_bytes"] == each["peak_bytes"]
        assert again["derived"]["data_parallel_size"] == each["dp"]


def test_the_terminal_says_that_the_order_is_an_estimate():
    text = check("--world-size 8 --gpu h100 --suggest", "--global-batch-size", 64).stdout
    assert "The order is an estimate" in text
    assert max(map(len, text.splitlines())) <= 80


def test_every_preset_passes_the_checks_and_matches_its_own_label():
    names = [path.stem for path in (ROOT / "data/models").glob("*.toml")]
    Path("job.toml").write_text(f'name = "presets"\nmatrix."labels.model" = {json.dumps(names)}\n{PRESET_JOB}')
    cases = shunter_json("explain", "job.toml")["cases"]
    assert len(cases) == len(names) > 0
    for case in cases:
        assert not any(case.get(kind) for kind in ("rejections", "warnings", "notices")), case["name"]
