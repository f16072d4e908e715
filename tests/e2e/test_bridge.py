import os
from pathlib import Path

from harness import shunter, shunter_json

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
        assert "already exists" in shunter("check", "a.yaml", "--fix", target, status=2).stderr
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
    for text, cause in (("", "empty"), ("services: {}", "not a Megatron-Bridge"), ("#" * (2 << 20), "limit of 1")):
        Path("a.yaml").write_text(text)
        assert cause in shunter("check", "a.yaml", status=2).stderr


def test_heads_and_query_groups_alone_are_enough_to_check_them():
    Path("heads.yaml").write_text("model: {num_attention_heads: 32, num_query_groups: 5}")
    (problem,) = shunter_json("check", "heads.yaml", status=1)["problems"]
    assert problem["rule"] == "attention.heads-per-group"
