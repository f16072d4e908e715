"""shunter check on a command line of Megatron-LM, and the exporter of flag tables."""

import json
import sys
from pathlib import Path

import pytest

from harness import ROOT, call, shunter

MODEL = """--num-layers 32 --hidden-size 4096 --num-attention-heads 32 --seq-length 4096 --max-position-embeddings 4096
--vocab-size 128256 --micro-batch-size 1 --train-iters 10 --eval-interval 10 --bf16""".split()  # noqa: SIM905
FSDP_MXFP8 = """--use-megatron-fsdp --ckpt-format fsdp_dtensor --fp8-format e4m3 --fp8-recipe mxfp8 --fp8-param-gather
--reuse-grad-buf-for-mxfp8-param-ag"""
EXPORTER = ROOT / "tools/shunter-export-flags"

FORK = """
import argparse, enum

class Backend(enum.Enum):
    flash = 1
    auto = 2

def parse_args(extra_args_provider=None):
    print("a banner")
    parser = argparse.ArgumentParser(allow_abbrev=False)
    for name in "num-layers hidden-size num-attention-heads seq-length max-position-embeddings vocab-size".split():
        parser.add_argument("--" + name, type=int, help="a sentence of the fork's")
    for name in "micro-batch-size global-batch-size train-iters".split():
        parser.add_argument("--" + name, type=int)
    parser.add_argument("--eval-interval", type=int, default=1000)
    parser.add_argument("--attention-backend", type=lambda x: Backend[x], choices=list(Backend), default=Backend.auto)
    parser.add_argument("--bf16", action="store_true")
    parser.add_argument("--async-save", action="store_true", default=None)
    parser.add_argument("--inference-batch-times-seqlen-threshold", type=int, default=512)
    parser.add_argument("--save")
    parser.add_argument("--xielu", action="store_true")
    return extra_args_provider(parser).parse_args()
"""


def check(options="", flags="", **keywords):
    return shunter("check", *options.split(), "--", *MODEL, *flags.split(), **keywords)


def check_json(options="", flags="", **keywords):
    return json.loads(check(options + " --json", flags, **keywords).stdout)


def test_a_good_line_is_accepted_for_a_named_version():
    answer = check_json("--world-size 16", "--pipeline-model-parallel-size 2")
    assert (answer["verdict"], answer["problems"]) == ("accept", [])
    assert answer["version"] == "Megatron-LM d98e8a64dd"
    assert answer["derived"] == {"data_parallel_size": 8, "global_batch_size": 8}
    assert answer["changed"]["accumulate_allreduce_grads_in_fp32"] is True
    assert len(answer["memory"]["stages"]) == 2
    assert answer["memory"]["peak_bytes"] == max(answer["memory"]["stages"])


def test_every_problem_is_shown_with_its_fix_within_80_columns():
    flags = "--global-batch-size 512 --no-async-tensor-model-parallel-allreduce --swigl --overlap-param-gather"
    text = check("--world-size 48", flags, status=1).stdout
    for part in ("480 or 528", "removed from Megatron-LM", "did you mean '--swiglu'?", "add --overlap-grad-reduce"):
        assert part in " ".join(text.split())
    assert text.endswith("REJECT for Megatron-LM d98e8a64dd: 5 errors\n")
    assert max(map(len, text.splitlines())) <= 80
    assert "\x1b" not in text


def test_the_callers_environment_is_read():
    flags = "--tensor-model-parallel-size 2"
    (problem,) = check_json("", flags, status=1)["problems"]
    assert problem["severity"] == "error"
    assert set(problem["flags"]) == {"--tensor-model-parallel-size", "CUDA_DEVICE_MAX_CONNECTIONS"}
    assert "world size of 2" in check("", flags, env={"CUDA_DEVICE_MAX_CONNECTIONS": 1}).stdout


def test_fsdp_turns_the_reuse_of_the_gradient_buffer_off_aloud():
    text = check("--world-size 8", FSDP_MXFP8).stdout
    assert "notice: --reuse-grad-buf-for-mxfp8-param-ag is overridden" in text
    assert "async_strategy" not in text
    assert check_json("--world-size 8", FSDP_MXFP8)["changed"]["reuse_grad_buf_for_mxfp8_param_ag"] is False


def test_hardware_only_warns_and_suggested_layouts_pass():
    answer = check_json("--world-size 8 --gpu A100 --suggest", "--global-batch-size 64")
    assert answer["verdict"] == "accept"
    assert [(each["rule"], each["severity"]) for each in answer["problems"]] == [("will-not-fit", "warning")]
    best = " ".join(answer["suggestions"][0]["flags"])
    assert check_json("--world-size 8 --gpu a100", best, env={"CUDA_DEVICE_MAX_CONNECTIONS": 1})["problems"] == []


def test_rule_files_may_hold_policies_too():
    Path("site.toml").write_text(
        '[[rule]]\nid = "policy"\nset = { "bind.mem" = "bind" }\nbecause = "x"\n'
        '[[rule]]\nid = "short"\nwhen = \'node.gpu == "h200"\'\nrequire = "args.seq_length <= 2048"\nbecause = "y"\n'
    )
    options = "--world-size 64 --gpu H200 --rules site.toml"
    (problem,) = check_json(options, "--use-distributed-optimizer", status=1)["problems"]
    assert (problem["rule"], problem["flags"]) == ("short", ["--seq-length"])
    assert "Waived: short" in check(options + " --waive short").stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--world-size 0", "--world-size"),
        ("--world-size 2000000000", "--world-size"),
        ("--flags /dev/zero", "limit of 4 MiB"),
        ("--gpu h1000", "did you mean 'h100'?"),
        ("--waive batch.divisble", "did you mean 'batch.divisible'?"),
        ("--suggest", "give --gpu and --world-size"),
        ("--flags absent.json", "absent.json"),
        ("--rules endless.toml", "endless.toml:1"),
        ("--fix new.yaml", "Megatron-Bridge"),
        ("job.toml", "not both"),
    ],
)
def test_bad_input_is_no_verdict(options, message):
    Path("endless.toml").write_text('[[rule]]\nid = "x"\nrequire = "(function() while 1 do end end)()"\nbecause = "y"')
    done = check(options + " --json", status=2)
    assert message in done.stderr
    assert done.stdout == ""


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--swiglu\r"], "carriage return"),
        (["--normalization", "RMSNorm\r"], "carriage return"),
        ([" "], "blanks after the backslash"),
        (["--seed\u00a01"], "no-break space"),
        (["\u2014swiglu"], "long dash"),
    ],
)
def test_what_an_editor_left_in_a_word_is_named(words, cause):
    (problem,) = json.loads(shunter("check", "--json", "--", *MODEL, *words, status=1).stdout)["problems"]
    assert cause in problem["fix"]


@pytest.mark.parametrize(
    ("flag", "value"),
    [
        ("--moe-layer-freq", "[1]*2000000000"),
        pytest.param("--moe-layer-freq", "[" * 100_000, id="deep-pattern"),
        ("--pipeline-model-parallel-layout", "E(t|)*2000000000L"),
        pytest.param("--pipeline-model-parallel-layout", "(" * 100_000, id="deep-layout"),
    ],
)
def test_an_enormous_pattern_is_rejected_by_its_flag(flag, value):
    problems = json.loads(shunter("check", "--json", "--", *MODEL, flag, value, status=1).stdout)["problems"]
    assert flag in problems[0]["flags"]


def test_a_site_rule_replaces_a_coded_check_of_its_id():
    Path("site.toml").write_text('[[rule]]\nid = "will-not-fit"\nrequire = "args.num_layers < 99"\nbecause = "Ours."')
    assert [problem["rule"] for problem in check_json("--gpu a100")["problems"]] == ["will-not-fit"]
    assert check_json("--gpu a100 --rules site.toml")["problems"] == []


def test_a_site_rule_that_spells_the_gpu_in_capitals_is_not_idle_in_silence():
    rule = "[[rule]]\nid = 'a'\nwhen = 'node.gpu == \"B300\"'\nrequire = 'args.num_layers < 9'\nbecause = 'Ours.'"
    Path("site.toml").write_text(rule)
    (problem,) = check_json("--gpu B300 --world-size 8 --rules site.toml")["problems"]
    assert (problem["rule"], problem["severity"]) == ("rules.near-miss", "warning")
    assert "site.toml:1: node.gpu is 'b300'" in problem["message"]


def test_a_forks_exported_table_decides_the_flags():
    Path("our-fork/megatron/training").mkdir(parents=True)
    Path("our-fork/megatron/training/arguments.py").write_text(FORK)
    Path("our-fork/ours.py").write_text("def add(parser):\n    parser.add_argument('--rate', type=float)\n")
    table = call(sys.executable, EXPORTER, "--megatron", "our-fork", "--extra", "ours:add", "--commit", "abc").stdout
    assert "sentence" not in table
    Path("fork.json").write_bytes(b"\xef\xbb\xbf" + table.replace("\n", "\r\n").encode())

    answer = check_json("--flags fork.json --world-size 8", "--xielu --rate 0.5 --attention-backend flash --save c")
    assert (answer["version"], answer["problems"]) == ("our-fork abc", [])
    assert "the rules of Megatron-LM d98e8a64dd" in answer["notes"][0]
    answer = check_json("--flag-table fork.json --world-size 8", "--swiglu --global-batch-size 12", status=1)
    assert [each["rule"] for each in answer["problems"]] == ["flags.unknown", "batch.divisible"]


def test_the_exporter_says_what_it_cannot_import():
    Path("fork/megatron/training").mkdir(parents=True)
    Path("fork/megatron/training/arguments.py").write_text("import gpu_only_kernels\n" + FORK)
    assert "gpu_only_kernels" in call(sys.executable, EXPORTER, "--megatron", "fork", status=2).stderr
    call(sys.executable, EXPORTER, "--megatron", "fork", "--stub", "gpu_only_kernels", "--out", "fork.json")
    assert json.loads(Path("fork.json").read_text())["source"] == "fork"
