"""Real EasyBuild and Lmod: on the tree that comes with it, and on a toy stack that is really built."""

import hashlib
import json
import os
import platform
import re
import tarfile
from pathlib import Path

import pytest

from easyconfigs import listing, write
from harness import ROOT, TOOLS, call, need, shunter, shunter_json, tool

LMOD = "/usr/share/lmod/lmod/libexec"
TREE = TOOLS / "easybuild/easybuild/easyconfigs"

TOY = """\
easyblock = 'MakeCp'
name = '{name}'
version = '{version}'
{suffix}
homepage = 'https://example.org'
description = "A toy."
toolchain = SYSTEM
sources = [SOURCE_TAR_GZ]
checksums = ['{checksum}']
dependencies = [{dependencies}]
files_to_copy = [([name], 'bin')]
sanity_check_paths = {{'files': ['bin/%(name)s'], 'dirs': []}}
sanity_check_commands = [name]
moduleclass = 'tools'
"""


@pytest.fixture
def env():
    need(f"{LMOD}/lmod")
    return {
        "PATH": f"{tool('easybuild', 'eb').parent}:{LMOD}:{os.environ['PATH']}",
        "HOME": Path.cwd(),
        "EASYBUILD_PREFIX": Path("prefix").resolve(),
        "EASYBUILD_SOURCEPATH": Path("sources").resolve(),
        "EASYBUILD_TMPDIR": Path.cwd(),
        "EASYBUILD_ALLOW_USE_AS_ROOT_AND_ACCEPT_CONSEQUENCES": "1",
    }


def toy(name, version, body, base=""):
    """A C program with its sources and easyconfig."""
    folder = f"{name}-{version}"
    write(folder, f"{name}.c", f"#include <stdio.h>\n#include <stdlib.h>\nint main(void) {{ {body} }}\n")
    write(folder, "Makefile", f"{name}:\n")
    archive = write("sources", f"{folder}.tar.gz", "")
    with tarfile.open(archive, "w:gz") as packed:
        packed.add(folder)
    text = TOY.format(
        name=name,
        version=version,
        checksum=hashlib.sha256(archive.read_bytes()).hexdigest(),
        suffix=base and f"versionsuffix = '-toybase-{base}'",
        dependencies=base and f"('toybase', '{base}')",
    )
    return write("tree", f"{folder}{base and '-toybase-' + base}.eb", text)


def assert_resolves_as_in_easybuild(folder, file, env):
    done = call("eb", f"{folder}/{file}", f"--robot={folder}", "--dry-run", "--ignore-osdeps", env=env, timeout=600)
    wanted = {Path(path).name for path in re.findall(r"^ \* \[ \] (\S+)", done.stdout, re.MULTILINE)}
    rows, _ = listing(folder, TREE)
    found, waiting = set(), [file]
    while waiting:
        found.add(file := waiting.pop())
        toolchain = "{name}-{version}.eb".format(**rows[file]["toolchain"])
        needs = {Path(each["file"]).name for each in rows[file]["dependencies"] + rows[file]["builddependencies"]}
        waiting += (needs | {toolchain}) - found - {"system-system.eb"}
    assert found == wanted


@pytest.mark.parametrize("addon", ["Horovod", "torchvision"])
def test_easybuild_accepts_derived_files_and_resolves_them_alike(env, addon):
    version = max(row["version"] for row in listing(TREE)[0].values() if row["name"] == addon)
    words = ("stack", "derive", addon, "--version", version, "--for", "PyTorch", "--tree", TREE, "--out", "out")
    written = [each["file"] for each in shunter_json(*words, "--cuda", status=None)["written"]][-1:]
    assert written
    assert_resolves_as_in_easybuild("out", written[0], env)


def test_easybuild_accepts_the_easyconfig_of_shunter(env):
    folder = ROOT / "packaging/easybuild"
    (file,) = folder.glob("shunter-*.eb")
    assert_resolves_as_in_easybuild(folder, file.name, env)


def test_a_toy_stack_is_derived_built_run_and_reported(env):
    for version, status in (("1", 0), ("2", 0), ("3", 1)):
        toy("toybase", version, f'puts("base {version}"); return getenv("EBROOTTOYADD") ? {status} : 0;')
    toy("toyadd", "5", 'return system("toybase") != 0;', base="1")
    shunter("stack", "derive", "toyadd", "--version", "5", "--for", "toybase", "--tree", "tree", "--out", "new")
    good, bad = sorted(Path("new").iterdir())
    Path("job.toml").write_text('name = "use"\ncommand = ["toyadd"]\nmetrics.base.pattern = "base (\\\\d)"\n')
    options = ("--tree", "tree", "--job", "job.toml", "--cluster", "north", "--report", "north")
    done = shunter("stack", "test", bad, good, *options, env={**env, "MY_TOKEN": "s3cr3t"}, status=1, timeout=600)

    report = json.loads(Path("north.json").read_text())
    failed, passed = report["easyconfigs"]
    assert (failed["file"], failed["status"]) == ("toyadd-5-toybase-3.eb", "fail")
    assert "Sanity check failed" in failed["reason"]
    assert (passed["status"], passed["job"]) == ("success", "job use: pass, base 2")
    assert Path("prefix/software/toyadd/5-toybase-2/bin/toyadd").exists()
    assert (report["host"]["name"], report["host"]["arch"]) == (platform.node(), platform.machine())
    assert all(report["host"][key] for key in ("os", "cpu", "python", "easybuild"))
    markdown = Path("north.md").read_text()
    assert "1 of 2 succeeded" in markdown
    assert markdown in done.stdout
    assert not any(b"s3cr3t" in path.read_bytes() for path in Path("shunter-runs").rglob("*") if path.is_file())
    assert "s3cr3t" not in markdown

    again = ("stack", "test", good, "--tree", "tree", "--cluster", "south", "--report", "south")
    assert shunter_json(*again, env=env, status=1)["easyconfigs"][0]["status"] == "not built"
    Path("job.toml").write_text('name = "use"\ncommand = ["false"]\n')
    assert "built, but the job use" in shunter(*again, "--job", "job.toml", "--", "--rebuild", env=env, status=1).stdout
    matrix = shunter("stack", "report", "north.json", "south.json").stdout
    assert "| toyadd-5-toybase-2.eb | SUCCESS | **FAIL** |\n| toyadd-5-toybase-3.eb | **FAIL** | - |\n" in matrix
    gaps = ("stack", "gaps", "toyadd", "--for", "toybase", "--tree", "new", "--tree", "tree", "--installed")
    assert shunter(*gaps, env={"MODULEPATH": "prefix/modules/all"}).stdout.count("(not installed)") == 1


def test_a_dry_run_of_eb_is_no_success(env):
    done = shunter("stack", "test", toy("toybase", "1", ""), "--json", "--", "--extended-dry-run", env=env, status=1)
    report = json.loads(done.stdout)
    assert [(each["status"], each["reason"]) for each in report["easyconfigs"]] == [("fail", "eb made only a dry run")]


def test_under_slurm_the_report_describes_the_node_that_built(env):
    assert "SLURM_CONF" in os.environ, "run these through 'make test-full'"
    files = [toy("toyadd", "5", 'return system("toybase") != 0;', base="1"), toy("toybase", "1", 'puts("base 1");')]
    broken = toy("toybad", "1", "this is not C")
    Path("site.toml").write_text('name = "lab"\nscheduler = "slurm"\n')
    Path("job.toml").write_text('name = "use"\ncommand = ["sh", "-c", "$EBROOTTOYBASE/bin/toybase"]\n')
    options = ("--site", "site.toml", "--job", "job.toml", "--set", "resources.time_limit=10m")
    report = shunter_json("stack", "test", broken, *files, *options, env=env, status=1, timeout=600)
    assert [(each["file"], each["status"], each["job"]) for each in report["easyconfigs"]] == [
        ("toybad-1.eb", "fail", ""),
        ("toybase-1.eb", "success", "job use: pass"),
        ("toyadd-5-toybase-1.eb", "success", "job use: pass"),
    ]
    assert (report["cluster"], report["host"]["name"][:4]) == ("lab", "node")
