import os
from pathlib import Path

import pytest

from harness import SHUNTER, call, shunter, shunter_json

REUSE = "reuse_grad_buf_for_mxfp8_param_ag"
OVERRIDES = f"""\
# Shard the model.
ddp:
  use_megatron_fsdp: true
  {REUSE}: true  # saves memory
optimizer:
  lr: 1e-4
"""


def test_fix_writes_a_file_that_needs_no_correction():
    Path("a.yaml").write_text(OVERRIDES)
    answer = shunter_json("check", "a.yaml", "--fix", "b.yaml")
    assert answer["verdict"] == "accept"
    assert answer["memory"] is None
    assert answer["changed"][f"ddp.{REUSE}"] is answer["changed"][f"optimizer.{REUSE}"] is False
    assert Path("a.yaml").read_text() == OVERRIDES
    assert f"  {REUSE}: false  # saves memory\n" in Path("b.yaml").read_text()
    assert shunter_json("check", "b.yaml")["changed"] == {}


def test_the_terminal_gets_a_notice_of_what_was_given():
    Path("a.YML").write_bytes(b"\xef\xbb\xbf" + OVERRIDES.replace("\n", "\r\n").encode())
    said = shunter("check", "a.YML").stdout
    assert said.count("notice:") == 1
    assert f"notice: ddp.{REUSE}" in said
    assert "Megatron-Bridge 067f987df" in said
    assert max(map(len, said.splitlines())) <= 80


def test_fix_never_overwrites():
    Path("a.yaml").write_text(OVERRIDES)
    os.symlink("elsewhere", "link.yaml")
    for target in ("a.yaml", "link.yaml"):
        assert "exists already" in shunter("check", "a.yaml", "--fix", target, status=2).stderr
    assert "cannot write none/b.yaml" in shunter("check", "a.yaml", "--fix", "none/b.yaml", status=2).stderr
    assert Path("a.yaml").read_text() == OVERRIDES
    assert sorted(path.name for path in Path().glob("*.*")) == ["a.yaml", "link.yaml"]


def test_a_refusal_of_bridge_is_exit_1():
    Path("a.yaml").write_text(OVERRIDES)
    answer = shunter_json("check", "a.yaml", env={"CUDA_DEVICE_MAX_CONNECTIONS": 1}, status=1)
    assert [problem["rule"] for problem in answer["problems"]] == ["bridge.fsdp.connections"]


def test_nothing_is_executed():
    Path("tag.yaml").write_text("model: !!python/object/apply:os.mkdir [ran]\n")
    assert "tag.yaml:1: the tag" in shunter("check", "tag.yaml", status=2).stderr
    Path("target.yaml").write_text("model: {_target_: os.mkdir, _args_: [ran]}\n")
    shunter("check", "target.yaml")
    assert not Path("ran").exists()


def test_what_is_no_configuration_is_exit_2():
    for text, cause in (("", "empty"), ("services: {}", "not a Megatron-Bridge"), ("#" * (5 << 20), "limit of 4")):
        Path("a.yaml").write_text(text)
        assert cause in shunter("check", "a.yaml", status=2).stderr


@pytest.mark.parametrize(
    ("model", "errors"),
    [
        ("num_attention_heads: 32, num_query_groups: 5", ["attention.heads-per-group"]),
        ("num_attention_heads: 32, num_query_groups: 5, multi_latent_attention: true", []),
        ("num_layers_in_first_pipeline_stage: 0", ["stages.first-positive"]),
        ("moe_single_grouped_bias: true, moe_grouped_gemm: false", ["moe.single-needs-gemm"]),
        ("bias_activation_fusion: true, add_bias_linear: false", []),  # the recipe's activation may not be GELU
    ],
)
def test_an_absent_feature_counts_as_off_but_no_other_default_is_assumed(model, errors):
    Path("part.yaml").write_text(f"model: {{{model}}}")
    problems = shunter_json("check", "part.yaml", status=1 if errors else 0)["problems"]
    assert [problem["rule"] for problem in problems] == errors


def test_a_models_own_keys_do_not_hide_a_later_typo():
    own = "".join(f"  zzz_own_{number}: 1\n" for number in range(120))
    Path("a.yaml").write_text(f"model:\n{own}train: {{train_itres: 5}}")
    report = shunter_json("check", "a.yaml")
    assert [problem["fix"] for problem in report["problems"]] == ["did you mean 'train_iters'?"]
    assert any("too many unknown keys: model.zzz_own_100," in note for note in report["notes"])


def test_a_file_from_windows_reads_the_same_and_a_decimal_comma_is_named():
    Path("clean.yaml").write_text(OVERRIDES)
    Path("windows.yaml").write_bytes(OVERRIDES.replace("\n", " \r\n").encode("utf-8-sig"))
    assert shunter_json("check", "windows.yaml") == shunter_json("check", "clean.yaml")
    Path("comma.yaml").write_text("optimizer:\n  lr: 0,001\n")
    assert "without commas" in shunter_json("check", "comma.yaml", status=1)["problems"][0]["fix"]


@pytest.mark.release
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        pytest.param("[" * 200_000, "limit of 32", id="lists"),
        pytest.param("{a: " * 200_000, "limit of 32", id="maps"),
        pytest.param(
            f"_big: {'x' * 900_000}\nmodel:\n" + "".join(f"  _{number}: ${{_big}}\n" for number in range(2000)),
            "a.yaml:7: with its interpolations expanded",
            id="interpolations",
        ),
    ],
)
def test_a_file_past_a_limit_is_refused_in_little_memory(text, cause):
    Path("a.yaml").write_text(text)
    assert cause in call("sh", "-c", 'ulimit -v 2000000; "$0" check a.yaml', SHUNTER, status=2).stderr


def test_an_error_names_what_it_assumed_of_the_recipe():
    Path("a.yaml").write_text("model: {activation_func: gelu, bias_activation_fusion: true, add_bias_linear: false}")
    (problem,) = shunter_json("check", "a.yaml", status=1)["problems"]
    assert "unless the recipe sets model.gated_linear_unit" in problem["message"]
