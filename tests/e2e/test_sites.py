"""Finding, layering and drafting sites."""

import os
from pathlib import Path

import pytest

from harness import explained, shunter, shunter_json, write_job

PARTITIONS = """
scheduler = "slurm"
slurm.partition = "amd"
node.gpus = 8
container.mounts = ["/store"]
[partitions.nvidia]
node.gpu = "b300"
[partitions.amd]
node = { gpu = "mi300a", gpus = 4 }
container.mounts = ["/opt/cray"]
"""


def write_site(folder, name, text):
    Path(folder).mkdir(parents=True, exist_ok=True)
    Path(folder, f"{name}.toml").write_text(text)


def value(key, *options, **keywords):
    return explained("job.toml", *options, **keywords)[0][key]["value"]


def test_a_name_is_looked_for_in_order():
    write_job(["true"])
    here = Path.cwd()
    env = {"SHUNTER_SITE": f"{here}/none:{here}/own", "XDG_CONFIG_HOME": here / "home", "XDG_CONFIG_DIRS": here / "all"}
    assert value("node.gpu", "--site", "dgx-b300", env=env) == "b300"
    for folder in ("all/shunter/sites", "home/shunter/sites", "own"):
        write_site(folder, "dgx-b300", f'vars.found = "{folder}"')
        Path("own").mkdir(exist_ok=True)
        assert value("vars.found", "--site", "dgx-b300", env=env) == folder
    assert "did you mean 'dgx-b300'" in shunter("explain", "job.toml", "--site", "dgx-b30", status=2).stderr


def test_the_default_site():
    write_job(["true"])
    write_site("shunter/sites", "default", 'name = "centre"')
    assert value("site.name", env={"XDG_CONFIG_HOME": Path.cwd()}) == "centre"
    assert value("site.name", env={"SHUNTER_SITE": "shunter/sites/default.toml"}) == "centre"
    assert value("site.name", env={"SHUNTER_SITE": "dgx-b300"}) == "dgx-b300"
    assert value("site.name", "--site", "local", env={"SHUNTER_SITE": "dgx-b300"}) == "local"


def test_a_partition_brings_its_nodes_however_it_is_chosen():
    write_site(".", "site", PARTITIONS)
    write_job(["true"], 'container.mounts = ["/data", "/store"]')
    assert value("container.mounts", "--site", "site.toml") == ["/opt/cray", "/data", "/store"]
    assert value("node.gpus", "--site", "site.toml") == 4
    assert value("slurm.partition", "--site", "site.toml:nvidia") == "nvidia"
    assert value("node.gpu", "--site", "site.toml:nvidia") == "b300"
    assert value("node.gpus", "--site", "site.toml", "--set", "slurm.partition=nvidia") == 8
    write_job(["true"], 'matrix."slurm.partition" = ["amd", "nvidia"]')
    assert [case["node.gpu"]["value"] for case in explained("job.toml", "--site", "site.toml")] == ["mi300a", "b300"]
    write_job(["true"], 'slurm.partition = "debug"')
    assert "does not describe partition 'debug'" in shunter("explain", "job.toml", "--site", "site.toml").stderr
    shunter("explain", "job.toml", "--site", "site.toml:debug", status=2)


def test_the_architecture_of_the_nodes_has_one_spelling_and_no_default():
    write_job(["true"])
    write_site(".", "site", 'partitions.old.node.arch = "AMD64"\npartitions.grace.node.arch = "arm64"')
    assert value("node.arch", "--site", "site.toml:old") == "x86_64"
    assert value("node.arch", "--site", "site.toml:grace") == "aarch64"
    assert "node.arch" not in explained("job.toml")[0]
    assert "one of x86_64, aarch64" in shunter("explain", "job.toml", "--set", "node.arch=power", status=2).stderr


def test_a_copy_of_each_shipped_site_is_valid():
    write_job(["true"])
    for site in shunter_json("site", "list")["sites"]:
        Path("copy.toml").write_text(shunter("site", "show", site["name"]).stdout)
        assert value("site.name", "--site", "copy.toml") == site["name"]
        assert site["name"] == "local" or "not yet run" in site["description"]


def test_a_draft_has_each_partition_that_sinfo_lists():
    lines = [
        "cpu*|(null)|amd",
        "hopper|gpu:nvidia_gh200_120gb:4(S:0,1),nic:4|(null)",
        "mixed|gpu:2|mi300a,fast",
        "mixed|gpu:4|mi300a,fast",
        'odd"name|gpu:a:1,gpu:a:2|x',
    ]
    Path("bin").mkdir()
    Path("bin/sinfo").write_text("#!/bin/sh\ncat <<'END'\n" + "\n".join(lines) + "\nEND\n")
    for name in ("scontrol", "srun"):
        Path("bin", name).write_text("#!/bin/sh\necho 'ClusterName = alps'; echo ' --container-image=IMAGE'\n")
    for path in Path("bin").iterdir():
        path.chmod(0o755)
    env = {"PATH": f"{Path('bin').resolve()}:{os.environ['PATH']}"}
    shunter("site", "init", "--out", "new/site.toml", env=env)
    write_job(["true"])
    (case,) = explained("job.toml", "--site", "new/site.toml")
    found = [
        case[key]["value"] for key in ("site.name", "slurm.partition", "node.gpu", "node.gpus", "container.engine")
    ]
    assert found == ["alps", "hopper", "gh200", 4, "pyxis"]
    assert case["node.arch"]["value"] == "aarch64"
    assert value("node.gpu", "--site", "new/site.toml:mixed") == "mi300a"
    assert value("node.gpus", "--site", 'new/site.toml:odd"name') == 3
    assert "exists" in shunter("site", "init", "--out", "new/site.toml", env=env, status=2).stderr


def test_a_draft_without_slurm_describes_this_node(preset):
    Path("site.toml").write_text(
        shunter("site", "init", "box", "--sysroot", preset("dgx-b300"), env={"PATH": "/none"}).stdout
    )
    write_job(["true"])
    assert value("node.gpus", "--site", "site.toml") == 8
    assert value("scheduler", "--site", "site.toml") == "local"


def test_a_variant_that_chooses_a_partition_gets_its_nodes():
    write_site(".", "site", PARTITIONS)
    write_job(["true"], "[[variant]]\nwhen = 'true'\nset = { slurm.partition = 'nvidia' }")
    assert value("node.gpu", "--site", "site.toml") == "b300"
    write_job(["true"], "[[variant]]\nwhen = 'node.gpus == 4'\nset = { slurm.partition = 'nvidia' }")
    assert "do not settle" in shunter("explain", "job.toml", "--site", "site.toml", status=2).stderr


def test_a_partition_that_a_name_chooses_gets_its_nodes():
    write_site(".", "site", PARTITIONS)
    write_job(["true"], 'slurm.partition = "${PARTITION:-amd}"')
    assert value("node.gpu", "--site", "site.toml") == "mi300a"
    assert value("node.gpu", "--site", "site.toml", env={"PARTITION": "nvidia"}) == "b300"


@pytest.mark.parametrize(
    ("choice", "variant"),
    [
        ("slurm.partition = '${part}'", "when = 'node.gpus > 4'\nset.env.A = '1'"),
        ("", "when = 'vars.part == \"nvidia\"'\nset.slurm.partition = 'nvidia'"),
    ],
)
def test_exclusions_see_the_partition_that_was_chosen(choice, variant):
    write_site(".", "site", PARTITIONS)
    matrix = "[matrix]\nvars.part = ['nvidia', 'amd']\nexclude = ['node.gpu == \"mi300a\"']"
    write_job(["true"], f"{choice}\n{matrix}\n[[variant]]\n{variant}")
    assert [case["node.gpu"]["value"] for case in explained("job.toml", "--site", "site.toml")] == ["b300"]


def test_a_partition_in_the_site_option_collapses_that_axis_of_a_matrix():
    write_site(".", "site", PARTITIONS)
    write_job(["true"], 'matrix."slurm.partition" = ["amd", "nvidia"]')
    (case,) = shunter_json("explain", "job.toml", "--site", "site.toml:nvidia")["cases"]
    assert (case["name"], case["settings"]["node.gpu"]["value"]) == ("test[partition=nvidia]", "b300")
