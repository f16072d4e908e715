"""Rules that set a job's keys, and `shunter rules`."""

import itertools
from pathlib import Path

import pytest

from harness import explained, shunter, shunter_json, write_job

KEY = "bind.priority_cores"
B300 = ("--set", "node.gpu=B300")


def write_rule(path, rule_id, body, when="true"):
    Path(path).write_text(f"[[rule]]\nid = '{rule_id}'\nwhen = '{when}'\nbecause = 'why {rule_id}'\n{body}\n")
    return path


def test_the_b300_policy_on_every_mix_of_labels():
    axes = {
        "node.gpu": ["b300", "gb300"],
        "labels.family": ["llama", "kimi", "nemotronh", "deepseek", "qwen"],
        "labels.task": ["pretrain", "sft"],
        "labels.recipe": ["nemotron_3_super", "deepseek_v3"],
        "labels.precision": ["bf16", "nvfp4"],
        "labels.variant": ["large_scale", "v1"],
    }
    job = write_job(["true"], "[matrix]\n" + "".join(f'"{key}" = {values}\n' for key, values in axes.items()))
    for case, point in zip(explained(job), itertools.product(*axes.values()), strict=True):
        gpu, family, task, recipe, precision, variant = point
        is_exception = (
            (family in ("llama", "kimi") and task == "pretrain")
            or (family, recipe, precision) == ("nemotronh", "nemotron_3_super", "bf16")
            or ((family, recipe) == ("deepseek", "deepseek_v3") and variant != "large_scale")
        )
        assert case[KEY]["value"] == ("on" if gpu == "b300" and not is_exception else "off"), point


def test_explain_names_the_winner_and_the_loser_and_a_run_says_so():
    job = write_job(["true"], 'labels = { family = "llama", task = "pretrain" }')
    setting = explained(job, *B300)[0][KEY]
    assert "b300-llama-pretrain" in setting["origin"]
    assert "ran slower" in setting["because"] and "over rule b300-priority-cores" in setting["because"]
    assert "ran slower" in shunter("explain", job, *B300).stdout
    done = shunter("run", job, *B300)
    assert (done.stdout + done.stderr).count("by rule b300-llama-pretrain") == 1


@pytest.mark.parametrize("place", ["job", "site", "option"])
def test_an_explicit_setting_wins_even_when_it_equals_the_default(place):
    line = f'{KEY} = "off"'
    Path("site.toml").write_text(line if place == "site" else "")
    options = ["--set", f"{KEY}=off"] if place == "option" else []
    job = write_job(["true"], line if place == "job" else "")
    setting = explained(job, *B300, "--site", "site.toml", *options)[0][KEY]
    assert setting["value"] == "off"
    assert "over rule b300-priority-cores" in setting["because"]


def test_rules_load_from_site_then_job_then_option_and_see_no_other_policy():
    Path("conf").mkdir()
    write_rule("conf/site-rules.toml", "site", "set = { bind.mem = 'bind', bind.cpus = 'numa', env.A = 'site' }")
    Path("conf/site.toml").write_text('rules = ["site-rules.toml"]')
    write_rule("job-rules.toml", "job", "set = { bind.mem = 'local', env.A = 'job' }", 'bind.cpus == "exclusive"')
    job = write_job(["true"], 'rules = ["${job_dir}/job-rules.toml"]\nenv.B = "${bind.mem}"')
    extra = write_rule("extra.toml", "extra", "set = { env.A = 'extra' }")
    (case,) = explained(job, "--site", "conf/site.toml", "--rules", extra)
    assert [case[key]["value"] for key in ("bind.cpus", "bind.mem", "env.A", "env.B")] == [
        "numa",
        "local",
        "extra",
        "local",
    ]


def test_a_rule_is_replaced_or_disabled_by_its_id():
    job = write_job(["true"])
    replaced = write_rule("r.toml", "b300-priority-cores", f"set = {{ '{KEY}' = '0-1' }}")
    assert explained(job, *B300, "--rules", replaced)[0][KEY]["value"] == "0-1"
    write_rule("r.toml", "b300-priority-cores", "disable = true")
    assert explained(job, *B300, "--rules", "r.toml")[0][KEY]["value"] == "off"
    assert "b300-priority-cores" not in shunter("rules", "--rules", "r.toml").stdout
    write_rule("r.toml", "b300-priority-core", "disable = true")
    assert "did you mean 'b300-priority-cores'" in shunter("explain", job, "--rules", "r.toml", status=2).stderr


def test_a_rule_that_requires_rejects_the_case_before_anything_starts_unless_waived():
    rules = write_rule("r.toml", "limit", "require = 'resources.time_limit ~= nil'\nfix = 'set one'")
    job = write_job(["touch", "ran"])
    (case,) = shunter_json("run", job, "--rules", rules, status=1)["cases"]
    assert case["reasons"] == ["why limit (resources.time_limit = unset); set one [limit]"]
    assert not Path("ran").exists()
    shunter("run", job, "--rules", rules, "--set", "waive=limit")


@pytest.mark.parametrize(
    ("when", "body", "said"),
    [
        ("false", "set = { bind.mem = 'binds' }", "did you mean 'bind'"),
        ("false and nod.gpu == 1", "set = { bind.mem = 'bind' }", "did you mean 'node'"),
        ("0", "set = { bind.mem = 'bind' }", "not a boolean"),
        ('os.execute("touch ran")', "set = { bind.mem = 'bind' }", "no setting 'os'"),
        ("resources.ranks_per_node * math.maxinteger > 0", "set = { bind.mem = 'bind' }", "overflows"),
    ],
)
def test_a_broken_rule_is_bad_input(when, body, said):
    error = shunter("run", write_job(["true"]), "--rules", write_rule("r.toml", "mine", body, when), status=2).stderr
    assert "r.toml:1: rule mine is broken" in error and said in error


def test_rules_lists_searches_and_explains():
    rules = {rule["id"]: rule for rule in shunter_json("rules")["rules"]}
    assert rules["b300-kimi-pretrain"]["set"] == {KEY: "off"}
    assert "NUMA node" in shunter("rules", "b300-llama-pretrain").stdout
    assert [rule["id"] for rule in shunter_json("rules", "kimi")["rules"]] == ["b300-kimi-pretrain"]
    shunter("rules", "no-such-thing", status=2)


def test_a_label_that_misses_a_policy_by_its_letter_case_gets_a_warning():
    job = write_job(["true"], 'labels = { family = "Llama", task = "pretrain" }')
    said = " ".join(shunter("explain", job, *B300).stderr.split())
    assert "labels.family is 'Llama', which is not the condition's 'llama'" in said
    assert shunter("explain", job).stderr == ""


@pytest.mark.parametrize(
    ("when", "warns"),
    [("vars.on == true", True), ("(env.K ~= 1)", True), ("vars.on == 'true' or vars.on == true", False)],
)
def test_text_that_is_compared_with_a_bare_value_is_warned_of(when, warns):
    write_job(["true"], f'vars.on = "${{ON:-true}}"\nenv.K = 1\n[[variant]]\nwhen = "{when}"\nset.env.A = "1"')
    assert ("which never equals" in " ".join(shunter("explain", "job.toml").stderr.split())) == warns


def test_explain_shows_every_blank_of_a_long_pattern():
    pattern = r"iteration +.* consumed samples:" + " " * 40 + "1 .* elapsed time per iteration"
    assert pattern in shunter("explain", write_job(["true"], f"sanity.expect = ['{pattern}']")).stdout
