"""Comparing values of a setting, and writing the winner as a rule."""

import os
import re
from pathlib import Path

import pytest

from harness import CPUS, SHUNTER, call, shunter, shunter_json
from run_records import rate_job

# Prints the next of the numbers in the file that ARM names, and notes the order of the arms.
IN_TURN = "echo $ARM >>order; echo rate: $(sed -n $(grep -cx $ARM order)p $ARM)"


def compare(vary, *options, repeat=2, **keywords):
    return shunter_json("compare", "job.toml", "--vary", vary, "--repeat", repeat, *options, **keywords)


def setting(key, *options):
    return [case["settings"].get(key) for case in shunter_json("explain", "job.toml", *options)["cases"]]


def test_arms_take_turns_and_a_clear_difference_wins():
    rate_job(program=IN_TURN)
    Path("a").write_text("100\n101\n99\n100\n")
    Path("b").write_text("110\n111\n110\n109\n")
    found = compare("env.ARM=a,b", "--metric", "rate", repeat=4)
    assert "".join(Path("order").read_text().split()) == "abbabaab"
    assert (found["metric"], found["winner"]) == ("rate", "b")
    figures = [(arm["value"], arm["median"], arm["interval"], arm["runs"]) for arm in found["arms"]]
    assert figures == [("a", 100, [99, 101], 4), ("b", 110, [109, 111], 4)]
    assert found["arms"][1]["ratio"] == pytest.approx(1.1, abs=1e-3)
    assert "test on local, comparing env.ARM" in shunter("history").stdout
    assert "b wins: rate is 10.0% higher" in shunter("report", "--markdown", "-").stdout


def test_many_steady_iterations_are_no_evidence_when_runs_disagree():
    rate_job(program=IN_TURN.replace("echo rate", "yes rate") + " | head -500")
    Path("a").write_text("100\n104\n97\n")
    Path("b").write_text("105\n101\n103\n")
    text = shunter(
        "compare", "job.toml", "--vary", "env.ARM=a,b", "--repeat", "3", "--write-rule", "r.toml", "-q"
    ).stdout
    summary = text[text.index("rate of test by env.ARM") :]
    assert re.search(r"No winner: .* About \d+ repeats would settle it", " ".join(summary.split()))
    assert max(map(len, summary.splitlines())) <= 80
    assert not Path("r.toml").exists()


def test_direction_and_minimum_effect():
    rate_job('better = "lower"')
    assert compare("env.RATE=100,97")["winner"] == "97"
    found = compare("env.RATE=100,97", "--min-effect", "5%")
    assert found["winner"] is None and "below the minimum effect of 5%" in found["summary"]


def test_an_arm_with_one_failed_run_cannot_win():
    rate_job(rest="sanity.forbid = ['oops']", program="echo rate: $RATE; mkdir $RATE || test $RATE = 100 || echo oops")
    found = compare("env.RATE=100,200", status=1)
    assert found["winner"] is None
    assert [arm["failed"] for arm in found["arms"]] == [0, 1]


def test_an_arm_that_was_not_bound_as_it_asked_is_pointed_out():
    rate_job(rest="env.RATE = '1'")
    found = compare("resources.ranks_per_node=1,2", repeat=1, preexec_fn=lambda: os.sched_setaffinity(0, CPUS[:1]))
    assert any(text.startswith("with 2: ") and "share" in text for text in found["warnings"])
    assert [arm["value"] for arm in found["arms"]] == [1, 2] and "Try 6 repeats" in found["summary"]


def test_an_interrupted_comparison_names_no_winner():
    program = "echo rate: $RATE; echo >>runs; test $(wc -l <runs) -lt 5 || { kill -TERM $(cat pid); sleep 60; }"
    rate_job(program=program)
    words = ["compare", "job.toml", "--vary", "env.RATE=100,200", "--repeat", "4"]
    text = call("sh", "-c", 'echo $$ >pid; exec "$@"', "sh", SHUNTER, *words, status=1).stdout
    assert "No winner: the comparison was cut short, with 3 runs not started." in text


def test_values_may_hold_commas_and_a_dry_run_starts_nothing():
    rate_job()
    text = shunter("compare", "job.toml", "--vary", 'env.X="a,b",it\'s', "--dry-run", "--write-rule", "r.toml").stdout
    assert re.findall(r"^# test\[X=(.*)\]$", text, re.M)[:4] == ["a,b", "it's", "it's", "a,b"]
    assert [path.name for path in Path().iterdir()] == ["job.toml"]


def test_the_winner_becomes_a_rule_over_the_built_in_ones_and_is_replaced_when_it_flips():
    program = "grep -q 'priority-cores=o[n]' $SHUNTER_RUN_DIR/rank.args && cat on || cat off"
    scope = "labels.family = 'gpt'\nlabels.dir = '${job_dir}$${x}'\nlabels.'it-s' = \"a 'b' {{1}}\"\n"
    scope += "[matrix]\n'env.SIZE' = ['1', '2']"
    rate_job(rest="rules = ['${job_dir}/measured.toml']\n" + scope, program=program)
    Path("site.toml").write_text('node.gpu = "B300"')
    options = ["--site", "site.toml", "--set", "env.SIZE=2", "--write-rule", "measured.toml"]
    Path("on").write_text("rate: 100\n")
    Path("off").write_text("rate: 120\n")
    done = shunter("compare", "job.toml", "--vary", "bind.priority_cores=on,off", "--repeat", "2", *options)
    assert "the rule" not in done.stderr
    other, measured = setting("bind.priority_cores", "--site", "site.toml")
    assert (other["value"], measured["value"]) == ("on", "off")
    assert re.search(r"Measured on \d{4}-\d\d-\d\d.*20\.0% higher.*100 \(100 to 100\) with on", measured["because"])
    for change in ("labels.family=bert", "name=another"):
        assert setting("bind.priority_cores", "--site", "site.toml", "--set", change)[1]["value"] == "on"
    assert "Measured" not in setting("bind.priority_cores")[1]["because"]

    own = "\n# Mine.\n[[rule]]\nid = 'mine'\nset = { 'bind.mem' = 'local' }\nbecause = 'I say so.'\n"
    Path("measured.toml").write_text(Path("measured.toml").read_text() + own)
    Path("off").write_text("rate: 80\n")
    assert compare("bind.priority_cores=off,on", *options)["winner"] == "on"
    text = Path("measured.toml").read_text()
    assert text.count("[[rule]]") == 2 and text.endswith(own) and '"bind.priority_cores" = "on"' in text

    Path("off").write_text("rate: 100\n")
    done = shunter("compare", "job.toml", "--vary", "bind.priority_cores=on,off", "--repeat", "2", *options)
    assert "keeps the earlier rule" in done.stderr and Path("measured.toml").read_text() == text


def test_a_rule_that_the_job_overrides_gets_a_warning():
    rate_job(rest="env.RATE = '1'")
    done = shunter("compare", "job.toml", "--vary", "env.RATE=1,2", "--repeat", "2", "--write-rule", "r.toml")
    assert "the rule has no effect while job.toml:4 sets env.RATE" in done.stderr
    rate_job()
    assert setting("env.RATE", "--rules", "r.toml")[0]["value"] == "2"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["env.A=1"], "at least two values"),
        (["env.A=1,1"], "stands twice"),
        (["env.A='1,2"], "not closed"),
        (["bind.cpu=numa,none"], "did you mean 'cpus'"),
        (["bind.mem=bind,bound"], "--vary"),
        (["env.A=1,2"], "--set env.N=1"),
        (["env.N=1,2", "--metric", "rat"], "did you mean 'rate'"),
        (["env.N=1,2", "--set", "env.N=1"], "both set and varied"),
        (["env.N=1,2", "--min-effect", "5"], "2% or 0.02"),
        (["env.N=1,2", "--write-rule", "no/such.toml"], "cannot write"),
        (["env.N=1,2", "--write-rule", "job.toml"], "does not belong in a rule file"),
        (["env.HF_TOKEN=a,b", "--set", "env.N=1"], "is a secret"),
    ],
)
def test_bad_usage_is_refused_before_any_run(options, message):
    rate_job(rest="[matrix]\n'env.N' = ['1', '2']")
    assert message in shunter("compare", "job.toml", "--vary", *options, status=2).stderr
    assert not Path("shunter-runs").exists()


def test_an_arm_at_zero_leaves_the_other_arms_percentages_right():
    rate_job(program="echo rate: $A")
    assert "100.0% higher" in compare("env.A=0,10,20")["summary"]
    assert compare("env.A=0,1,1000", "--set", "metrics.rate.better=lower")["winner"] == "0"


def test_a_rule_for_a_switch_that_a_variant_reads_is_said_to_be_idle():
    rate_job(program="echo rate: ${A:-100}")
    with Path("job.toml").open("a") as job:
        job.write("\n[[variant]]\nwhen = 'vars.fast == true'\nset = { env.A = '200' }\n")
    done = shunter("compare", "job.toml", "--vary", "vars.fast=false,true", "--repeat", 2, "--write-rule", "r.toml")
    assert "set the winner in the job file" in done.stderr


@pytest.mark.release
def test_a_measured_table_is_named_by_its_full_path():
    rate_job(program='test -n "$NCCL_TUNER_CONFIG_FILE" && echo rate: 2 || echo rate: 1')
    Path("t.conf").write_text("allreduce,0,1K,tree,ll,0,-1,-1\n")
    compare("tuner.table=,t.conf", "--write-rule", "r.toml")
    assert setting("tuner.table", "--rules", "r.toml")[0]["value"] == str(Path("t.conf").resolve())
