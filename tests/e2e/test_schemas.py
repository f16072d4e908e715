"""The JSON Schemas agree with shunter's own readers."""

import json
import re
from functools import cache
from pathlib import Path

import jsonschema
import pytest
import tomllib

from harness import ROOT, shunter, write_job

KEPT = ROOT / "tests/fixtures/format-1"
SHIPPED = {
    "job": [*ROOT.glob("data/jobs/*/job.toml"), *ROOT.glob("examples/*/job.toml"), KEPT / "job.toml"],
    "site": [*ROOT.glob("data/sites/*.toml"), KEPT / "site.toml"],
    "rule": [*ROOT.glob("data/rules/*/*.toml"), ROOT / "data/jobs/megatron-mi300/batch.toml", KEPT / "rules.toml"],
}
RULE = "[[rule]]\nid = 'r'\n"
WHY = RULE + "because = 'b'\n"

# For each kind, a text that is right and the mistakes that are near it.
RIGHT = {
    "job": """vars = { n = 1, deep.er = true }
        "resources.nodes" = "${vars.n}"
        "launch.launcher" = "LOCAL"
        "env.prepend" = { PATH = "/x" }
        env = { A = 1, "prepend.B" = "/y" }
        bind = { cpus = ["0", "1"], priority_cores = false, mem = "Bind", gpus_per_rank = 1 }
        metrics = { "a.pattern" = '(.)', "a.reference" = "history", b = { pattern = '(.)', reference.default = 2 } }
        matrix = { "labels.x" = [1, 2], launch.grace = ["1 min", "0:30"] }""",
    "site": """"node.gpus" = 4
        node.priority_cpus = "0-1"
        "partitions.a".slurm.qos = "q"
        partitions."b.node.gpus" = 2""",
    "rule": WHY + '"set.bind.mem" = "bind"\nseverity = "Warning"',
}
WRONG = {
    "job": [
        "resources.node = 2",
        '"resources.node" = 2',
        "resources.nodes = 0",
        'resources.nodes = "2"',
        "resources.time_limit = 10",
        'resources.time_limit = "10"',
        'tags = "a"',
        'bind.mem = "prefered"',
        'bind.strict = "yes"',
        'launch.launcher = "torch"',
        'env.A = ["a"]',
        'env.prepend = "a"',
        'scheduler = "slurm"',
        "metrics.a = { pattern = '(.)', tolerance = -0.1 }",
        'matrix."resources.nodes" = 1',
        'matrix."resources.nodes" = ["x"]',
        "[[variant]]\nset.vars.a = 1",
        "[[variant]]\nwhen = 'true'\nset.var.a = 1",
    ],
    "site": ['command = ["a"]', 'scheduler = "pbs"', "partitions.a.node.gpuz = 1", "matrix.vars.a = [1]"],
    "rule": [
        WHY,
        RULE + "require = 'true'",
        WHY + "requires = 'true'",
        WHY + "require = 'true'\nset.vars.a = 1",
        WHY + "require = 'true'\nseverity = 'fatal'",
        "[rule]\nid = 'r'\ndisable = true",
    ],
}


def kept(kind):
    return (ROOT / f"schemas/{kind}.schema.json").read_text()


@cache
def validator(kind):
    jsonschema.Draft7Validator.check_schema(json.loads(kept(kind)))
    return jsonschema.Draft7Validator(json.loads(kept(kind)))


def complaints(kind, path):
    return [error.message for error in validator(kind).iter_errors(tomllib.loads(Path(path).read_text()))]


def read_both_ways(kind, text, status):
    job = write_job(["true"], text if kind == "job" else "")
    Path("other.toml").write_text(text)
    options = {"job": [], "site": ["--site", "other.toml"], "rule": ["--rules", "other.toml"]}[kind]
    shunter("explain", job, *options, status=status)
    return complaints(kind, job if kind == "job" else "other.toml")


@pytest.mark.parametrize("kind", SHIPPED)
def test_the_kept_copy_is_what_shunter_prints(kind):
    assert shunter("schema", kind).stdout == kept(kind), f"run: shunter schema {kind} > schemas/{kind}.schema.json"


@pytest.mark.parametrize("kind", SHIPPED)
def test_every_shipped_file_is_valid(kind):
    assert len(SHIPPED[kind]) > 2
    for path in SHIPPED[kind]:
        assert complaints(kind, path) == [], path


@pytest.mark.parametrize("kind", RIGHT)
def test_both_accept_dotted_keys_names_and_any_letter_case(kind):
    assert read_both_ways(kind, RIGHT[kind], 0) == []


@pytest.mark.release
@pytest.mark.parametrize(("kind", "text"), [(kind, text) for kind, texts in WRONG.items() for text in texts])
def test_both_refuse_a_typical_mistake(kind, text):
    assert read_both_ways(kind, text, 2) != []


@pytest.mark.parametrize("key", ["cpus", "mem", "visible", "numa_from", "priority_cores", "nic"])
def test_a_placement_key_offers_the_modes_that_the_reader_has(key):
    said = shunter("explain", write_job(["true"], f"bind.{key} = 'zzzzzzzz'"), status=2).stderr
    modes = re.search(r"not one of (.*?)(, or |$)", said, re.M)[1].split(", ")
    assert json.loads(kept("job"))["definitions"][f"bind.{key}"]["anyOf"][0]["enum"] == modes


def test_an_unknown_kind_is_refused():
    assert "job, site or rule" in shunter("schema", "jobs", status=2).stderr
