"""`stack derive` on a small stack: the add-on Ring, for the frameworks Net and Flow."""

import os
from pathlib import Path

import pytest

from easyconfigs import add, add_foss, listing, resolved, write
from harness import shunter, shunter_json

CUDA = "('CUDA', '{}', '', SYSTEM)"
OLD = "Ring-0.5-foss-2021a-CUDA-11.3-Net-1.0.eb"
NEW = "Ring-0.7-foss-2022a-CUDA-11.7-Net-2.0.eb"
TARGET = "Net-2.0-foss-2022a-CUDA-11.7.eb"

FOR_NET = """\
# Kept by the site's team.
name = 'Ring'
version = "0.5"
local_net = '1.0'
local_cuda = '-CUDA-%(cudaver)s'
versionsuffix = local_cuda + '-Net-' + local_net

toolchain = {'name': 'foss', 'version': '2021a'}

builddependencies = [
    ('Make', '3'),
    ('oldgen', '1'),  # generates the headers
]
dependencies = [
    ('Python', '3.9'),  # as the base's
    ('CUDA', '11.3', '', SYSTEM),
    ('Net', local_net, local_cuda),
]

preinstallopts = 'RING_NET=1 RING_GPU=1'
parallel = 1  # works around a bug

exts_list = [
    # needed at import
    ('helper', '1.0', {'checksums': ['h10']}),
    ('ring', version, {
        'checksums': ['r05'],
        'installopts': '--net',
    }),
]
"""
FOR_FLOW = """\
local_sum = 'r07'
exts_list = [
    ('helper', '2.0', {'checksums': ['h20']}),
    ('ring', version, {'checksums': [local_sum%s], 'installopts': '--flow'%s}),
]
preinstallopts = 'RING_FLOW=1'
"""


@pytest.fixture(autouse=True)
def stack(in_scratch_folder):
    for generation, gcc, python, cuda, net in (
        ("2021a", "10.3", "3.9", "11.3", "1.0"),
        ("2022a", "11.3", "3.10", "11.7", "2.0"),
    ):
        add_foss("tree", generation, gcc)
        add("tree", "CUDA", cuda)
        for name, version in (("Python", python), ("Python", "3.99"), ("Make", "3"), ("Make", "4"), ("Make", "5")):
            add("tree", name, version, f"GCCcore/{gcc}")
        run = f"('Python', '{python}'), {CUDA.format(cuda)}"
        add("tree", "Net", net, f"foss/{generation}", f"-CUDA-{cuda}", run, "('Make', '5')")
        add("tree", "Flow", "9", f"foss/{generation}")
    add("tree", "oldgen", "1", "GCCcore/10.3")
    write("tree", f"r/Ring/{OLD}", FOR_NET)
    add("tree", "Ring", "0.7", "foss/2021a", "-Flow-9", "('Flow', '9')", "('Make', '3')", FOR_FLOW % ("", ""))
    patched = FOR_FLOW % (", 'p1'", ", 'patches': ['flow.patch']")
    add("tree", "Ring", "0.7", "foss/2022a", "-Flow-9", "('Flow', '9')", "('Make', '4')", patched)


def command(*more, addon="Ring", version="0.7"):
    return "stack", "derive", addon, "--version", version, "--for", "Net", "--tree", "tree", "--out", "out", *more


def refusal(*more, **keywords):
    (refused,) = shunter_json(*command(*more, **keywords), status=1)["refused"]
    return refused["reason"]


def test_layout_comes_from_the_same_base_and_sources_from_the_version():
    done = shunter(*command())
    expected = FOR_NET
    for old, new in {
        '"0.5"': '"0.7"',
        "local_net = '1.0'": "local_net = '2.0'",
        "2021a": "2022a",
        "'Make', '3'": "'Make', '4'",
        "    ('oldgen', '1'),  # generates the headers\n": "",
        "3.9": "3.10",
        "11.3": "11.7",
        "'1.0', {'checksums': ['h10']": "'2.0', {'checksums': ['h20']",
        "'r05'": "local_sum",
        "exts_list": "local_sum = 'r07'\nexts_list",
    }.items():
        expected = expected.replace(old, new)
    assert os.listdir("out") == [NEW]
    assert Path("out", NEW).read_text() == expected
    said = " ".join(done.stdout.split())
    for note in ("Python: 3.9 -> 3.10", "oldgen 1: removed", "flow.patch of", "old workaround: parallel = 1"):
        assert note in said
    assert max(map(len, done.stdout.splitlines())) <= 80
    assert shunter_json("stack", "gaps", "Ring", "--for", "Net", "--tree", "out", "--tree", "tree")["lacking"] == []


def test_lists_of_dependencies_that_are_not_updated_are_named():
    write("tree", f"r/Ring/{OLD}", FOR_NET + "source_deps = [('Make', '3')]\nhiddendependencies = []\n")
    (written,) = shunter_json(*command())["written"]
    assert [note.split()[0] for note in written["review"] if "is not updated" in note] == ["source_deps"]


def test_nothing_is_overwritten():
    write("out", NEW, "mine")
    assert "exists already" in refusal()
    assert (os.listdir("out"), Path("out", NEW).read_text()) == ([NEW], "mine")
    assert f"{OLD} exists already" in refusal("--only", "Net-1.0-foss-2021a-CUDA-11.3.eb", version="0.5")


def test_no_checksum_is_invented():
    assert "checksums are not known" in shunter(*command(version="0.8"), status=2).stderr
    wheel = "sources = ['wheel-py%(pyshortver)s.whl']\nchecksums = ['w39']"
    add("tree", "Wheel", "1", "foss/2021a", run="('Python', '3.9'), ('Net', '1.0', '-CUDA-11.3')", rest=wheel)
    assert "no checksum is known" in refusal(addon="Wheel", version="1")
    assert os.listdir("out") == []


def test_a_file_is_refused_if_any_dependency_does_not_resolve():
    assert refusal(version="0.5") == "oldgen has no easyconfig for foss/2022a"
    add("tree", "oldgen", "2", "GCCcore/11.3", build="('gone', '1')")
    assert "no easyconfig for gone/1-GCCcore-11.3" in refusal(version="0.5")
    add("tree", "oldgen", "2", "GCCcore/11.3", run="('Python', '3.99')")
    assert "loads Python-3.99-GCCcore-11.3.eb, not Python-3.10" in refusal(version="0.5")
    add("tree", "oldgen", "2", "GCCcore/11.3")
    (written,) = shunter_json(*command(version="0.5"))["written"]
    assert any("oldgen 2 is the newest" in note for note in written["review"])


def test_a_base_that_does_not_exist_gets_no_file():
    absent = "Net-2.1-foss-2022a-CUDA-11.7.eb"
    assert f"did you mean '{TARGET}'?" in shunter(*command("--only", absent), status=2).stderr
    assert not Path("out").exists()
    assert absent in refusal("--only", absent, "--only", TARGET)
    assert os.listdir("out") == [NEW]


def test_gpu_switches_do_not_go_into_a_build_without_cuda():
    add("tree", "Net", "2.0", "foss/2022a")
    assert f"preinstallopts of {OLD} is for a GPU" in refusal()
    assert os.listdir("out") == [NEW]


def test_cuda_comes_and_goes_with_the_base_and_names_stay_apart():
    add("tree", "Net", "1.0", "foss/2021a")
    add("tree", "Net", "1.1", "foss/2021a")
    add("tree", "gcccuda", "2022a", run=f"('GCC', '11.3'), {CUDA.format('11.7')}")
    add("tree", "Net", "2.0", "gcccuda/2022a", "-lean")
    add("tree", "Eye", "1", "foss/2021a", run="('Net', '1.0')")
    add("tree", "Ear", "1", "foss/2022a", "-CUDA-11.7", f"{CUDA.format('11.7')}, ('Net', '2.0', versionsuffix)")
    for addon in ("Eye", "Ear"):
        shunter(*command(addon=addon, version="1"))
    rows, warnings = listing("out", "tree")
    assert warnings == ""
    assert {file: sorted(resolved(rows[file])) for file in os.listdir("out")} == {
        "Eye-1-foss-2021a-Net-1.1.eb": ["Net-1.1-foss-2021a.eb"],
        "Eye-1-foss-2021a-CUDA-11.3.eb": ["CUDA-11.3.eb", "Net-1.0-foss-2021a-CUDA-11.3.eb"],
        "Eye-1-foss-2022a-CUDA-11.7.eb": ["CUDA-11.7.eb", TARGET],
        "Eye-1-gcccuda-2022a-lean.eb": ["Net-2.0-gcccuda-2022a-lean.eb"],
        "Ear-1-foss-2021a.eb": ["Net-1.0-foss-2021a.eb"],
        "Ear-1-foss-2021a-Net-1.1.eb": ["Net-1.1-foss-2021a.eb"],
        "Ear-1-foss-2021a-CUDA-11.3.eb": ["CUDA-11.3.eb", "Net-1.0-foss-2021a-CUDA-11.3.eb"],
        "Ear-1-gcccuda-2022a-lean.eb": ["Net-2.0-gcccuda-2022a-lean.eb"],
    }


def test_patches_and_new_dependencies_go_with_the_version():
    old = "sources = ['a.tgz']\n# old parser\npatches = ['old.patch']\nchecksums = ['a1', 'p1']\nconfigopts = '-n'"
    add("tree", "Eye", "1", "foss/2021a", "-Net-1.0", "('Net', '1.0', '-CUDA-11.3')", rest=old)
    new = "sources = ['b.tgz']\nchecksums = ['b2']\nconfigopts = '-f'"
    add("tree", "Eye", "2", "foss/2022a", "-Flow-9", "('Flow', '9'), ('MPI', '4')", rest=new)
    (written,) = shunter_json(*command(addon="Eye", version="2"))["written"]
    text = Path("out", written["file"]).read_text()
    assert written["file"] == "Eye-2-foss-2022a-Net-2.0.eb"
    assert text.endswith("('MPI', '4')]\nsources = ['b.tgz']\nchecksums = ['b2']\nconfigopts = '-n'\n")
    assert "Flow" not in text
    assert any("old.patch" in note for note in written["review"])


def test_the_switches_of_a_build_with_cuda_stay_out_also_behind_a_variable():
    rest = "_on = 'GPU={0}'\n_sum = 's{0}'\nexts_list = [('eye', version, {{'checksums': [_sum], 'installopts': _on}})]"
    add("tree", "Net", "1.0", "foss/2021a")
    add("tree", "Eye", "1", "foss/2021a", run="('Net', '1.0')", rest=rest.format(0))
    run = f"{CUDA.format('11.7')}, ('Net', '2.0', versionsuffix)"
    add("tree", "Eye", "2", "foss/2022a", "-CUDA-11.7", run, rest=rest.format(1))
    only = command("--only", "Net-1.0-foss-2021a.eb", addon="Eye", version="2")
    shunter(*only)
    assert "_on = 'GPU=0'\n_sum = 's1'\n" in Path("out/Eye-2-foss-2021a.eb").read_text()
    more = rest.format(1) + " + [('lens', '1', {'installopts': 'USE_CUDA=1'})]"
    add("tree", "Eye", "2", "foss/2022a", "-CUDA-11.7", run, rest=more)
    assert "is for a GPU" in shunter(*only, status=1).stdout.replace("\n ", "")


@pytest.mark.parametrize("suffix", ["-base-{}", "-Base{}"])
def test_a_bare_tree_with_a_shortened_suffix_and_a_package_that_the_base_only_builds_with(suffix):
    for version, yaml in (("1.0", "5"), ("2.0", "6")):
        add("bare", "YAML", yaml, "own/1")
        add("bare", "toybase", version, "own/1", build=f"('YAML', '{yaml}')")
    add("bare", "Add", "1", "own/1", suffix.format("1.0"), "('toybase', '1.0'), ('YAML', '5')")
    done = shunter("stack", "derive", "Add", "--version", "1", "--for", "toybase", "--tree", "bare", "--out", "out")
    assert "('YAML', '6')" in Path("out", f"Add-1-own-1{suffix.format('2.0')}.eb").read_text()
    assert "own/1 has no easyconfig" in " ".join(done.stdout.split())
