"""topo and plan: dumps, captures and pictures."""

import shutil
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import pytest

from fake_node import Gpu, presets
from harness import call, dry_run, need, shunter, shunter_json, torchrun


def essentials(machine):
    """What both readers can know. hwloc gives a memoryless node no size, and counts no partitions."""
    return {
        "packages": machine["packages"],
        "cores": machine["cores"],
        "nodes": [(n["id"], n["cpus"]) for n in machine["numa_nodes"] if n["cpus"]],
        "gpus": sorted({(g["pci"], g["numa_nodes"]) for g in machine["gpus"]}),
        "nics": [(n["pci"], n["numa_nodes"], n["fabric"]) for n in machine["nics"]],
    }


def as_hwloc_sees(root):
    need("lstopo-no-graphics")
    env = {"HWLOC_FSROOT": root, "HWLOC_COMPONENTS": "linux,stop"} if root else {}
    call("lstopo-no-graphics", "--whole-io", "--disallowed", "--force", "--of", "xml", "node.xml", env=env)
    return shunter_json("topo", "--topology", "node.xml")


@pytest.mark.parametrize("name", presets())
def test_the_sysfs_reader_agrees_with_hwloc(preset, name):
    assert essentials(shunter_json("topo", "--sysroot", preset(name))) == essentials(as_hwloc_sees(preset(name)))


@pytest.mark.parametrize("shape", [(1, 1, 3, 1, 3), (3, 2, 6, 4, 2), (2, 4, 5, 2, 5)])
def test_they_agree_on_odd_shapes(node, shape):
    root = node(
        **dict(zip(("packages", "numa_per_package", "cores_per_numa", "threads", "cores_per_l3"), shape, strict=True))
    )
    assert essentials(shunter_json("topo", "--sysroot", root)) == essentials(as_hwloc_sees(root))


def test_they_agree_on_this_machines_cores():
    own, hwloc = shunter_json("topo"), as_hwloc_sees(None)
    assert [core["cpus"] for core in own["cores"]] == [core["cpus"] for core in hwloc["cores"]]


@pytest.mark.parametrize("name", presets())
def test_a_capture_replays_without_the_machine(preset, name):
    shunter(
        "topo",
        "--sysroot",
        preset(name),
        "--capture",
        "node.txt",
        env={"HF_TOKEN": "hunter2", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"},
    )
    assert shunter_json("topo", "--sysroot", "node.txt") == shunter_json("topo", "--sysroot", preset(name))
    assert dry_run("node.txt", torchrun(3, 4), "--priority-cores=on") == dry_run(
        preset(name), torchrun(3, 4), "--priority-cores=on"
    )
    assert "hunter2" not in Path("node.txt").read_text()
    assert "# CUDA_DEVICE_ORDER=PCI_BUS_ID" in Path("node.txt").read_text()


def test_a_capture_survives_email_but_not_being_cut(node):
    root = node(allowed_cpus="17-31", gpus=[Gpu("0000:10:00.0", 1)])
    shunter("topo", "--sysroot", root, "--capture", "node.txt")
    expected = dry_run(root, torchrun(0, 2))
    shutil.rmtree(root)
    text = Path("node.txt").read_text()
    Path("mailed.txt").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", " \r\n").encode())
    assert dry_run("mailed.txt", torchrun(0, 2)) == expected
    Path("cut.txt").write_text(text[: text.index("\n", len(text) // 2)])
    assert "cut off" in shunter("topo", "--sysroot", "cut.txt", status=2).stderr


def test_the_terminal_picture(preset):
    lines = shunter("plan", "--sysroot", preset("mi250x"), "--ranks", 3).stdout.splitlines()
    assert "    00000000 11111111" in lines
    assert "    ........ ........" in lines
    assert max(map(len, lines)) <= 80


def test_the_svg_colours_by_rank_and_keeps_text_as_text(node):
    root = node(model="<b>&amp;</b>", gpus=[Gpu("0000:10:00.0", 1), Gpu("0000:20:00.0", -1)])
    shunter("plan", "--sysroot", root, "--ranks", 2, "--svg", "plan.svg")
    picture = ElementTree.parse("plan.svg").getroot()
    texts = [element.text for element in picture.iterfind("{*}text")]
    assert texts[0].startswith("<b>&amp;</b>")
    assert (texts.count("0"), texts.count("1"), texts.count("GPU 1")) == (8, 8, 1)
    fills = [element.get("fill") for element in picture.iterfind("{*}rect")]
    assert sum(fills.count(fill) == 9 for fill in set(fills)) == 2  # eight cores and a GPU for each rank


def test_srun_options():
    line = shunter("plan", "--topology", "pack:2 numa:1 core:4 pu:1", "--ranks", 4, "--mem", "bind", "--srun").stdout
    assert line == "--ntasks-per-node=4 --cpu-bind=mask_cpu:0x3,0xc,0x30,0xc0 --mem-bind=mask_mem:0x1,0x1,0x2,0x2\n"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("topo --topology broken.xml", "broken.xml:2: broken XML"),
        ("topo --topology absent.xml", "cannot read absent.xml"),
        ("topo --topology pack:x", "synthetic"),
        ("topo --topology /dev/zero", "larger than the limit"),
        ("topo --sysroot .", "no CPU"),
        ("topo --sysroot broken.xml", "--topology"),
        ("topo --json --svg x", "cannot be given together"),
        ("plan", "--ranks is missing"),
        ("plan --ranks 0", "from 1 to"),
        ("plan --ranks 2 --mem bnd", "did you mean 'bind'?"),
        ("plan --ranks 2 --topolgy x", "did you mean '--topology'?"),
        ("paln", "did you mean 'plan'?"),
    ],
)
def test_bad_input_exits_2(words, message):
    Path("broken.xml").write_text("<topology>\n<object type=")
    assert message in shunter(*words.split(), status=2).stderr


def test_a_plan_warns_of_a_nic_mode_that_the_wrapper_would_warn_of(preset):
    for machine, said in [
        (("--sysroot", preset("mi250x")), "UCX cannot use"),
        (("--topology", "core:4 pu:1"), "no active"),
    ]:
        (warning,) = shunter_json("plan", "--ranks", "2", "--nic", "ucx", *machine)["warnings"]
        assert said in warning
