"""`stack list` and `stack gaps`: templates, hierarchies, several trees and filters."""

from pathlib import Path

import pytest

from easyconfigs import SYSTEM, add, add_foss, listing, resolved, write
from harness import shunter, shunter_json


@pytest.fixture(autouse=True)
def toolchains(in_scratch_folder):
    add_foss("tree", "2021a", "10.3")
    add_foss("tree", "2022a", "11.3")
    add("tree", "CUDA", "11.7")


def test_a_dependency_takes_the_highest_toolchain_that_has_it():
    for name, toolchains in {"a": "foss/2022a GCC/11.3", "b": "gompi/2022a GCC/11.3", "c": "GCCcore/11.3"}.items():
        for toolchain in toolchains.split():
            add("tree", name, "1", toolchain)
    add("tree", "d", "1")
    run = "('a', '1'), ('b', '1'), ('a', '1', '', ('GCC', '11.3')), ('d', '1', '', True), ('d', '1')"
    add("tree", "top", "1", "foss/2022a", run=run, build="['c', '1']")
    rows, warnings = listing("tree")
    row = rows["top-1-foss-2022a.eb"]
    assert resolved(row) == ["a-1-foss-2022a.eb", "b-1-gompi-2022a.eb", "a-1-GCC-11.3.eb", "d-1.eb", None]
    assert row["builddependencies"] == [
        {
            "name": "c",
            "version": "1",
            "versionsuffix": "",
            "toolchain": {"name": "GCCcore", "version": "11.3"},
            "file": "c/c/c-1-GCCcore-11.3.eb",
        }
    ]
    assert warnings == "warning: tree/t/top/top-1-foss-2022a.eb: no easyconfig for d/1-foss-2022a\n"


def test_minimal_toolchains_and_installed_modules():
    for toolchain in ("foss/2022a", "GCC/11.3"):
        add("tree", "a", "1", toolchain)
    add("tree", "top", "1", "foss/2022a", run="('a', '1'), ('b', '1')")
    for module in ("a/1-GCCcore-11.3.lua", "b/.1-gompi-2022a.lua", "b/1-GCC-11.3.lua"):
        write("modules", module, "")
    rows, warnings = listing("tree", options=["--minimal-toolchains"], env={"MODULEPATH": "modules"})
    assert resolved(rows["top-1-foss-2022a.eb"]) == ["a-1-GCC-11.3.eb", None]
    assert "no easyconfig for b/1-foss-2022a" in warnings
    rows, warnings = listing("tree", env={"MODULEPATH": "modules"})
    row = rows["top-1-foss-2022a.eb"]
    assert (resolved(row), warnings) == (["a-1-foss-2022a.eb", None], "")
    assert (row["dependencies"][1]["toolchain"]["name"], row["dependencies"][1]["installed"]) == ("gompi", True)


def test_templates_come_from_the_file_its_dependencies_and_its_toolchain():
    add("tree", "gcccuda", "2022a", run="('GCC', '11.3'), ('CUDA', '11.7')")
    suffix = "-%(cudaver)s-%(pyshortver)s-%(py_maj_ver)s-%(version_minor)s-%(namelower)s-%(toolchain_version)s-5%"
    path = add("tree", "Top", "1.2", "gcccuda/2022a", suffix, "('Python', '3.10.4'), ('x', '1', '%(versionsuffix)s')")
    lost = add("tree", "lost", "1", suffix="-%(pyver)s")
    rows, warnings = listing("tree")
    assert rows[path.name]["versionsuffix"] == "-11.7-3.10-3-2-top-2022a-5%"
    assert rows[path.name]["dependencies"][1]["versionsuffix"] == rows[path.name]["versionsuffix"]
    assert rows[lost.name]["versionsuffix"] is None
    assert "the template %(pyver)s has no value" in warnings


def test_the_other_ways_to_write_dependencies():
    head = "name = 'p'\nversion = '1'\ntoolchain = SYSTEM\n"
    write("tree", "alias.eb", head + "version_suffix = '-x'\ndeps = [('a', '1')]\nbuild_deps = [('b', '1')]")
    write("tree", "set.eb", head + "dependencies = {('a', '1'), ('b', '1'), ('a', '1')}")
    write("tree", "multi.eb", head + "multi_deps = {'Python': ['3', '2']}\nbuilddependencies = [('b', '1')]")
    write("tree", "rounds.eb", head + "builddependencies = [[('a', '1'), ('b', '1')], [('a', '2'), ('b', '1')]]")
    write("tree", "arch.eb", head + "dependencies = [('a', {'arch=POWER': '2', 'arch=*': False})]")
    write("tree", "if.eb", head + "dependencies = []\nif ARCH == 'ppc64le':\n  dependencies.append(('a', '3'))")
    write("tree", "cray.eb", head + "dependencies = [('cray-x/1', EXTERNAL_MODULE)]")
    write("tree", "dark.eb", head + "dependencies = [('a', OS_VERSION), ('b', '1')]\nbuilddependencies = f()")
    rows, warnings = listing("tree", options=["--arch", "ppc64le"])

    def versions(file, key="dependencies"):
        return [(each["name"], each["version"]) for each in rows[file][key]]

    assert (rows["alias.eb"]["versionsuffix"], versions("alias.eb")) == ("-x", [("a", "1")])
    assert (versions("set.eb"), rows["set.eb"]["unordered"]) == ([("a", "1"), ("b", "1")], True)
    assert versions("multi.eb", "builddependencies") == [("Python", "3"), ("b", "1"), ("Python", "2")]
    assert versions("rounds.eb", "builddependencies") == [("a", "1"), ("b", "1"), ("a", "2")]
    assert versions("arch.eb") + versions("if.eb") == [("a", "2"), ("a", "3")]
    assert {file for file, row in rows.items() if row.get("arch") == "ppc64le"} == {"arch.eb", "if.eb"}
    assert rows["cray.eb"]["dependencies"][0]["external"]
    assert "cray" not in warnings
    assert (versions("dark.eb"), rows["dark.eb"]["builddependencies"]) == ([("a", None), ("b", "1")], None)
    assert listing("tree", options=["--arch", "x86_64"])[0]["arch.eb"]["dependencies"] == []


def test_the_other_ways_to_name_the_system_toolchain():
    write("tree", "old-1.eb", "name = 'old'\nversion = '1'\ntoolchain = {'name': 'dummy', 'version': ''}")
    run = "('old', '1', '', ('dummy', 'dummy')), {'name': 'CUDA', 'version': '11.7', 'system': True}"
    top = add("tree", "top", "1", "foss/2022a", run=run)
    rows, warnings = listing("tree")
    assert (resolved(rows[top.name]), warnings) == (["old-1.eb", "CUDA-11.7.eb"], "")
    assert "old/1" in shunter("stack", "list", "--tree", "tree").stdout.split()


def test_the_first_tree_wins_and_files_are_found_where_easybuild_looks():
    add("tree", "top", "1", run=", ".join(f"('{name}', '1')" for name in "abcde"))
    add("tree", "a", "1")
    for file in ("a-1.eb", "b/b-1.eb", "c/1.eb", "x/d/d-1.eb", "__archive__/e-1.eb"):
        name = file.removesuffix("1.eb")[-2]
        write(
            "site", file, f"name = '{name}'\nversion = '1'\ntoolchain = SYSTEM\nbuilddependencies = [('CUDA', '11.7')]"
        )
    rows, _ = listing("site/", "tree")
    assert [each["file"] for each in rows["top-1.eb"]["dependencies"]] == ["a-1.eb", "b/b-1.eb", "c/1.eb", None, None]
    assert (rows["a-1.eb"]["toolchain"], resolved(rows["a-1.eb"], "builddependencies")) == (SYSTEM, ["CUDA-11.7.eb"])
    assert "e-1.eb" not in rows
    assert shunter("stack", "list", "--tree", "tree", "--tree", "site").stdout.split().count("a/1") == 1


def test_a_site_can_describe_its_own_toolchain():
    add("tree", "ours", "1", run="('GCC', '11.3')")
    add("tree", "top", "1", "ours/1", run="('MPI', '4')")
    assert "the toolchain ours is not known; describe it with --toolchains" in listing("tree")[1]
    Path("ours.txt").write_text("ours - GCC  # the site's\r\n")
    rows, _ = listing("tree", options=["--toolchains", "ours.txt"])
    assert resolved(rows["top-1-ours-1.eb"]) == ["MPI-4-GCC-11.3.eb"]
    Path("ours.txt").write_text("\nours GCC\n")
    assert "ours.txt:2" in shunter("stack", "list", "--tree", "tree", "--toolchains", "ours.txt", status=2).stderr


@pytest.fixture
def gaps():
    add("tree", "Net", "1.9", "foss/2021a")
    add("tree", "Net", "1.10.2", "GCC/10.3")
    add("tree", "Net", "2.0", "foss/2022a")
    add("tree", "Net", "2.0", "foss/2022a", "-CUDA-11.7", "('CUDA', '11.7', '', SYSTEM)")
    add("tree", "Ring", "0.5", "foss/2021a", "-Net-1.10.2", "('Net', '1.10.2')")
    add("tree", "Ring", "0.6", "foss/2022a", run="('Net', '2.1')")
    return "stack", "gaps", "Ring", "--for", "Net", "--tree", "tree"


def test_gaps_shows_what_covers_each_build(gaps):
    done = shunter(*gaps)
    assert done.stdout == (
        "toolchain   CUDA  Net     Ring\n"
        "GCC/10.3    -     1.10.2  0.5\n"
        "foss/2021a  -     1.9     LACKING\n"
        "foss/2022a  -     2.0     LACKING\n"
        "foss/2022a  11.7  2.0     LACKING\n"
        "\n4 builds of Net: 1 covered by Ring, 3 lacking\n"
    )
    assert "no easyconfig for Net/2.1-foss-2022a" in done.stderr
    found = shunter_json(*gaps)
    assert found["covered"] == ["Net-1.10.2-GCC-10.3.eb"]
    assert found["lacking"] == ["Net-1.9-foss-2021a.eb", "Net-2.0-foss-2022a-CUDA-11.7.eb", "Net-2.0-foss-2022a.eb"]


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ("--cuda", ["2.0-foss-2022a-CUDA-11.7"]),
        ("--min-version 1.10 --max-version 1.10", ["1.10.2-GCC-10.3"]),
        ("--since 2021b", ["2.0-foss-2022a", "2.0-foss-2022a-CUDA-11.7"]),
        ("--since 2021a --max-version 1", ["1.10.2-GCC-10.3", "1.9-foss-2021a"]),
        ("--installed", ["1.9-foss-2021a", "2.0-foss-2022a"]),
    ],
)
def test_filters(gaps, options, kept):
    write("lua", "Net/1.9-foss-2021a.lua", "")
    write("tcl", "Net/2.0-foss-2022a", "")
    found = shunter_json(*gaps, *options.split(), env={"MODULEPATH": "lua:tcl"})
    assert [each["file"] for each in found["builds"]] == [f"Net-{name}.eb" for name in kept]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("ring --for Net --tree tree", "did you mean 'Ring'?"),
        ("Ring --for Nett --tree tree", "did you mean 'Net'?"),
        ("Ring --for Net --tree nowhere", "nowhere is not a folder"),
        ("Ring --for Net --tree tree --since old", "not a toolchain generation"),
        ("Ring --for Net --tree tree --min-version 1,10", "--min-version: '1,10' is not written like the versions"),
        ("Ring --for Net --tree tree --min-version 1.x", "'1.x' is not written like the versions"),
        ("Ring --for Net --tree tree --max-version v2", "write it like 2.0"),
        ("Ring --for Net --tree tree --installed", "MODULEPATH is not set"),
    ],
)
def test_bad_usage(gaps, words, message):
    assert message in shunter("stack", "gaps", *words.split(), status=2).stderr
