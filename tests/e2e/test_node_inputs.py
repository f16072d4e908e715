"""Descriptions of a node, and the wrapper's inputs: as people save them, and past their limits."""

from pathlib import Path

import pytest

from fake_node import gpus_on
from harness import BIND, SHUNTER, call, cap_memory, dry_run, shunter, shunter_json, srun, torchrun

GPU = '<object type="PCIDev" pci_busid="0000:01:00.0" pci_type="0302 [10de:20b0] [0000:0000] 00"/>'


def dump(inside="", after="", cpuset="0xf"):
    return f"""<topology version="2.0">
<object type="Machine" cpuset="{cpuset}">
<object type="NUMANode" os_index="0" cpuset="0x3" local_memory="4096"/>
<object type="NUMANode" os_index="1" cpuset="0xc" local_memory="4096"/>
{inside}</object>{after}
</topology>
"""


def capture(lines):
    return f"shunter-capture 1\nfile\tsys/devices/system/cpu/online\t0-3\n{lines}\nend\n"


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", " \t\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace(" ", "\t").encode(),
    ],
    ids=["windows", "utf-16", "tabs"],
)
def test_xml_as_saved(save):
    Path("clean.xml").write_text(dump(GPU))
    Path("saved.xml").write_bytes(save(dump(GPU)))
    assert shunter_json("topo", "--topology", "saved.xml") == shunter_json("topo", "--topology", "clean.xml")


@pytest.mark.parametrize("typed", [" Pack:2\tNUMA:1  Core:2 PU:2 \r", "pack:2 numa:1\ncore:2 pu:2"])
def test_synthetic_strings_as_typed(typed):
    assert shunter_json("topo", "--topology", typed) == shunter_json("topo", "--topology", "pack:2 numa:1 core:2 pu:2")


def test_a_capture_pasted_with_an_indent(node):
    root = node(gpus=gpus_on(1))
    shunter("topo", "--sysroot", root, "--capture", "node.txt")
    lines = Path("node.txt").read_text().splitlines()
    Path("pasted.txt").write_text("\n" + "".join(f"    {line}\t\n" for line in lines))
    assert shunter_json("topo", "--sysroot", "pasted.txt") == shunter_json("topo", "--sysroot", root)


def test_options_and_variables_from_a_script_with_crlf(node):
    root = node(gpus=gpus_on(0, 1))
    Path("args").write_bytes("--mem\r\nBind \r\n--cpus\r\n 0, 1 : 8 - 9\r\n".encode("utf-8-sig"))
    plan = dry_run(root, torchrun("1\r", "2 ", CUDA_VISIBLE_DEVICES="0, 1\r"), "--args-from=args")
    assert (plan["cpus"], plan["mem_policy"], plan["gpus"][0]["index"], plan["warnings"]) == ("8-9", "bind", 1, [])


@pytest.mark.parametrize(
    ("option", "text", "message"),
    [
        ("--topology", dump().replace("4096", "4,096"), "input:3: local_memory '4,096' is not a number"),
        ("--topology", dump('<distances><latency value="1,0"/></distances>'), "input:5: the distance '1,0'"),
        ("--topology", dump(after='<distances2 type="NUMANode"><u64values>x</u64values></distances2>'), "distance 'x'"),
        ("--sysroot", capture("> file\ta\tb"), "input:3: '> file' is not one of"),
    ],
    ids=["size", "format-1-distance", "distance", "quoted-line"],
)
def test_a_damaged_value_is_named_and_not_read_as_nothing(option, text, message):
    Path("input").write_text(text)
    assert message in shunter("topo", option, "input", status=2).stderr


PAST_LIMITS = {
    "nesting": ("--topology", lambda: "<a>" * 200_000, "limit of 100"),
    "tags": ("--topology", lambda: dump("<a/>" * 15_000_000), "1000000 tags and attributes"),
    "cpus": ("--topology", lambda: dump(cpuset=",".join(["0xffffffff"] * 257)), "8192 CPUs"),
    "nodes": ("--topology", lambda: dump('<object type="NUMANode" os_index="1024"/>'), "1024 NUMA nodes"),
    "gpus": ("--topology", lambda: dump(GPU * 1025), "1024 GPUs or NICs"),
    "synthetic-cpus": ("--topology", lambda: "pack:2000000000 pu:2", "8192 CPUs"),
    "synthetic-index": ("--topology", lambda: "pu:2(indexes=0,4000000000)", "8192 CPUs"),
    "synthetic-unspaced": ("--topology", lambda: "pack:100core:100pu:100", "8192 CPUs"),
    "synthetic-nodes": ("--topology", lambda: "pack:600 [numa][numa] pu:1", "1024 NUMA nodes"),
    "synthetic-brackets": ("--topology", lambda: "pu:2" + "(" * 200_000, "65536 characters"),
    "capture-line": ("--sysroot", lambda: capture("folder\tx\t" + "a/" * 200_000), "limit of 256 KiB"),
    "capture-size": ("--sysroot", lambda: capture("\n" * (16 << 20)), "limit of 16 MiB"),
}


@pytest.mark.release
@pytest.mark.parametrize("name", PAST_LIMITS)
def test_past_a_limit_a_machine_is_refused(name):
    option, make_text, message = PAST_LIMITS[name]
    Path("input").write_text(make_text())
    assert message in shunter("topo", option, "input", status=2, preexec_fn=cap_memory).stderr
    Path("input").unlink()


@pytest.mark.release
@pytest.mark.parametrize(
    ("words", "status"),
    [([SHUNTER, "topo", "--topology"], 2), ([SHUNTER, "topo", "--sysroot"], 2), ([BIND, "--args-from"], 125)],
)
def test_an_endless_file_is_refused(words, status):
    assert "larger than the limit" in call(*words, "/dev/zero", status=status, preexec_fn=cap_memory).stderr


@pytest.mark.release
@pytest.mark.parametrize(
    ("env", "message"),
    [
        (torchrun(0, 2_000_000_000), "cannot place 2000000000 ranks on one node: the limit is 4096"),
        ({"LOCAL_RANK": 2**31 - 1}, "cannot place 2147483648 ranks"),
        (srun(0, 2_000_000_000, SLURM_CPU_BIND_LIST="0x1,0x2"), "SLURM_LOCALID"),
        (torchrun(0, 2**32), "LOCAL_WORLD_SIZE=4294967296 is too large"),
    ],
)
def test_billions_of_ranks_are_refused(node, env, message):
    done = call(BIND, "--sysroot", node(allowed_cpus="0"), "--dry-run", env=env, status=125, preexec_fn=cap_memory)
    assert message in done.stderr


def test_too_many_ranks_lists_or_arguments_are_refused():
    assert "4096" in shunter("plan", "--ranks", 2_000_000_000, status=2).stderr
    assert "limit of 4096" in shunter("plan", "--ranks", 1, "--cpus", ":".join("0" * 4097), status=2).stderr
    Path("args").write_text("\n" * 1_000_001)
    assert "limit of 1000000 lines" in call(BIND, "--args-from=args", status=125).stderr


def test_the_wrapper_leaves_out_what_is_past_a_limit_and_says_so(node):
    root = node(gpus=gpus_on(0))
    (root / "sys/devices/system/cpu/online").write_text("0-31,9000")
    (root / "sys/devices/system/node/online").write_text("0-1,2000")
    plan = dry_run(root, torchrun(0, 1, CUDA_VISIBLE_DEVICES=",".join(f"MIG-{n}" for n in range(2000))))
    assert plan["cpus"] == "0-7,16-23"
    assert plan["warnings"][:2] == [
        "CPUs beyond the limit of 8192 are left out",
        "NUMA nodes beyond the limit of 1024 are left out",
    ]
    assert "leaves only 1024 GPUs" in plan["warnings"][2]
