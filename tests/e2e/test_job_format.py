"""Variants, exclusions, tags, requirements, set-up names and secrets."""

from pathlib import Path

import pytest

from harness import explained, log_of, run_case, shunter, shunter_json, write_job

VARIANTS = """
[vars]
fsdp = false
[env]
CONNECTIONS = 1
[matrix]
"vars.size" = ["small", "large"]
[[variant]]
when = 'vars.size == "large"'
set = { "resources.ranks_per_node" = 1, labels.big = true, tags = ["slow"] }
[[variant]]
when = 'vars.fsdp and labels.big == true'
set = { "env.FSDP" = "on" }
unset = ["env.CONNECTIONS"]
"""


def names(*options):
    return [case["name"] for case in shunter_json("explain", "job.toml", *options)["cases"]]


def test_variants_see_the_matrix_options_and_earlier_variants():
    job = write_job(["true"], VARIANTS)
    small, large = explained(job, "--set", "vars.fsdp=true")
    assert (small["resources.ranks_per_node"]["value"], large["resources.ranks_per_node"]["value"]) == (2, 1)
    assert "env.CONNECTIONS" in small and "env.FSDP" not in small
    assert "env.CONNECTIONS" not in large
    assert large["env.FSDP"]["origin"] == "job.toml:16"
    assert "vars.fsdp and labels.big" in large["env.FSDP"]["because"]


def test_an_option_wins_over_a_variant():
    options = ["vars.fsdp=true", "vars.size=large", "env.CONNECTIONS=8", "resources.ranks_per_node=3"]
    (case,) = explained(write_job(["true"], VARIANTS), *(f"--set={option}" for option in options))
    assert (case["env.CONNECTIONS"]["value"], case["resources.ranks_per_node"]["value"]) == ("8", 3)


def test_tags_select_cases():
    write_job(["true"], VARIANTS)
    assert names("--tag", "slow") == ["test[size=large]"]
    assert names("--tag", "!slow") == ["test[size=small]"]
    assert "no case matches" in shunter("run", "job.toml", "--tag", "fast", status=2).stderr


def test_exclusions_by_condition_and_by_value():
    matrix = '[matrix]\n"vars.a" = [1, 2]\n"vars.b" = ["x", "y"]\nexclude = '
    write_job(["true"], matrix + """['vars.a == 1 and vars.b == "x"', { "vars.a" = 2, "vars.b" = "y" }]""")
    assert names() == ["test[a=1,b=y]", "test[a=2,b=x]"]
    assert "is excluded" in shunter("run", "job.toml", "--set=vars.a=1", "--set=vars.b=x", status=2).stderr
    write_job(["true"], matrix + '[{ "vars.b" = "z" }]')
    assert 'no vars.b = "z" to exclude' in shunter("explain", "job.toml", status=2).stderr


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[[variant]]\nwhen = 'resources.nodes'", "job.toml:5: the condition 'resources.nodes' is broken: it gives 1"),
        ("[[variant]]\nwhen = 'false and node.gpuu == 1'", "no setting 'node.gpuu'"),
        ("[[variant]]\nwhen = 'true'\nset = { 'bind.cpu' = 'numa' }", "job.toml:6: unknown key 'cpu' in [bind]"),
        ("[[variant]]\nset = { 'bind.cpus' = 'numa' }", "has no condition"),
        ("[variant]\nwhen = 'true'", "double brackets"),
        ("require = '(function() while true do end end)()'", "did not end"),
        ("resources.nodes = 2000000000", "job.toml:4: 4000000000 ranks are more than the limit"),
        ("script = 'a.sbatch'", "more than one of command, script and [megatron]"),
    ],
)
def test_a_mistake_is_named_with_its_line(text, said):
    assert said in shunter("explain", write_job(["true"], text), status=2).stderr


def test_a_case_is_skipped_where_the_site_lacks_what_it_requires():
    job = write_job(["echo", "${only_there}"], """require = 'node.gpu_arch == "gfx942"'""")
    case = run_case(job, "--set", "node.gpu=B300", status=1)
    assert case["verdict"] == "skip"
    assert "node.gpu_arch = sm_103" in case["reasons"][0]
    assert run_case(job, "--set", "node.gpu=MI300A", "--set", "vars.only_there=1")["verdict"] == "pass"


def test_a_step_makes_another_path_when_its_command_or_an_input_changes():
    steps = """
        setup.source.command = ["fetch", "${version}", "${output}"]
        setup.built.command = ["build", "${setup.source}", "${output}"]
        env.BUILT = "${setup.built}"
    """
    job = write_job(["true"], steps)
    first, again, other = (
        explained(job, env={"version": version, "SCRATCH": "/s"})[0]["env.BUILT"]["value"] for version in (1, 1, 2)
    )
    assert first == again != other
    assert first.startswith("/s/shunter/setup/built-")
    write_job(["true"], 'setup.a.command = ["x", "${setup.b}"]\nsetup.b.command = ["x", "${setup.a}"]')
    assert "depends on itself" in shunter("explain", job, status=2).stderr


def test_a_declared_secret_reaches_the_program_and_no_file():
    job = write_job('test "$LICENCE" = "$(printf %s%s hun ter2)" && echo same', 'secrets = ["LICENCE"]', ranks=1)
    assert "LICENCE is not set" in shunter("run", job, status=2).stderr
    case = run_case(job, env={"LICENCE": "hunter2"})
    assert "same" in log_of(case)
    assert not [path for path in Path(case["dir"]).rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]
    write_job(["echo", "${LICENCE}"], 'secrets = ["LICENCE"]')
    assert "is a secret" in shunter("explain", job, env={"LICENCE": "hunter2"}, status=2).stderr


def test_init_copies_a_job_that_runs_and_overwrites_nothing():
    jobs = {job["name"]: job["description"] for job in shunter_json("init")["jobs"]}
    assert all(jobs.values())
    shunter("init", "probe", "mine")
    shunter("run", "mine/job.toml", "--dry-run")
    Path("mine/job.toml").write_text("edited")
    shunter("init", "probe", "mine", status=2)
    assert Path("mine/job.toml").read_text() == "edited"
    assert "did you mean 'tiny-gpt'" in shunter("init", "tinygpt", status=2).stderr


def test_a_secret_that_comes_by_way_of_vars_is_not_shown():
    job = write_job(["true"], 'vars.token = "${MINE}"\nenv.HF_TOKEN = "${vars.token}"')
    assert "hunter2hunter2" not in shunter("explain", job, env={"MINE": "hunter2hunter2"}).stdout
    assert "is a secret" in shunter("explain", write_job(["true"], 'matrix."env.HF_TOKEN" = ["a"]'), status=2).stderr


def test_a_comparison_that_fails_on_letter_case_alone_gets_a_warning():
    job = write_job(["true"], "[[variant]]\nwhen = 'node.gpu == \"B300\"'\nset.env.A = 1")
    said = shunter("explain", job, "--set", "node.gpu=B300").stderr
    assert "job.toml:5: node.gpu is 'b300', which is not the condition's 'B300'" in " ".join(said.split())
    assert shunter("explain", job, "--set", "node.gpu=h100").stderr == ""


def test_a_switch_in_another_letter_case_is_understood_or_warned_of():
    job = write_job(["true"], "vars.fsdp = false")
    assert explained(job, "--set", "bind.strict=True")[0]["bind.strict"]["value"] is True
    assert "vars.fsdp is a switch" in shunter("explain", job, "--set", "vars.fsdp=True").stderr
    assert shunter("explain", job, "--set", "vars.fsdp=true").stderr == ""
