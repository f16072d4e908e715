"""The wrapper on fake nodes: finding devices, exporting them, and coping with what cannot be read."""

import shutil

import pytest

from fake_node import Gpu, Nic, gpus_on, presets
from harness import BIND, are_disjoint, call, dry_run, ids, open_mpi, shunter_json, srun, torchrun


@pytest.mark.parametrize("name", presets())
@pytest.mark.parametrize("options", [(), ("--cpus=package",), ("--priority-cores=on", "--mem=bind")])
def test_each_rank_alone_reaches_the_whole_plan(preset, name, options):
    for size in (3, 8):
        for rank in shunter_json("plan", "--sysroot", preset(name), "--ranks", size, *options)["ranks"]:
            own = dry_run(preset(name), torchrun(rank["local_rank"], size), *options)
            assert {key: own[key] for key in rank} == rank


def test_the_first_rank_of_an_mi250x_node(preset):
    plan = dry_run(preset("mi250x"), torchrun(0, 8))
    assert (plan["cpus"], plan["mems"], plan["mem_policy"]) == ("48-55,112-119", "3", "preferred")
    assert plan["gpus"] == [{"pci": "0000:c1:00.0", "index": 0}]
    assert plan["nics"] == [{"pci": "0000:c5:00.0", "name": "cxi0"}]
    assert (plan["launcher"], plan["warnings"], plan["env"]) == ("torchrun", [], {})


def test_partitions_are_gpus_on_their_devices_node(preset):
    ranks = shunter_json("plan", "--sysroot", preset("mi300a-cpx"), "--ranks", 24)["ranks"]
    assert [(r["gpus"][0]["pci"], r["mems"]) for r in ranks] == [
        (f"000{i // 6}:02:00.0", str(i // 6)) for i in range(24)
    ]
    assert {len(ids(r["cpus"])) for r in ranks} == {8}


def test_gpu_memory_nodes_are_never_used(preset):
    assert dry_run(preset("gb200"), torchrun(3, 4), "--mem=host")["mems"] == "0-1"


def test_nvidia_minors_decide_what_is_permitted_and_pci_decides_the_order(node):
    root = node(
        gpus=[
            Gpu("0000:10:00.0", 0, minor=2),
            Gpu("0000:20:00.0", 0, minor=0, permitted=False),
            Gpu("0000:30:00.0", 1, minor=1),
        ]
    )
    plan = dry_run(root, torchrun(1, 2), "--visible=own")
    assert plan["gpus"] == [{"pci": "0000:30:00.0", "index": 1}]
    assert plan["env"] == {
        "CUDA_VISIBLE_DEVICES": "1",
        "CUDA_DEVICE_ORDER": "PCI_BUS_ID",
        "LOCAL_RANK": "0",
        "SHUNTER_LOCAL_RANK": "1",
    }


def test_narrowing_on_amd_writes_one_layer_and_removes_the_others(preset):
    env = open_mpi(1, 2, ROCR_VISIBLE_DEVICES="4,5,6,7", HIP_VISIBLE_DEVICES="3,2", CUDA_VISIBLE_DEVICES="0,1")
    changes = dry_run(preset("mi250x"), env, "--visible=own")["env"]
    assert (changes["ROCR_VISIBLE_DEVICES"], changes["HIP_VISIBLE_DEVICES"], changes["CUDA_VISIBLE_DEVICES"]) == (
        "6",
        None,
        None,
    )


def test_the_changes_reach_the_program(preset):
    show = 'echo "$ROCR_VISIBLE_DEVICES ${HIP_VISIBLE_DEVICES-unset}"'
    done = call(
        BIND,
        "--sysroot",
        preset("mi250x"),
        "--visible=own",
        "--",
        "sh",
        "-c",
        show,
        env=open_mpi(1, 2, HIP_VISIBLE_DEVICES="5,4"),
    )
    assert done.stdout == "4 unset\n"


def test_an_order_is_the_same_list_for_every_rank(node):
    root = node(gpus=gpus_on(0, 0, 1, 1))
    plans = [dry_run(root, torchrun(rank, 2), "--gpu-order=2,0,3,1") for rank in (0, 1)]
    assert {plan["env"]["CUDA_VISIBLE_DEVICES"] for plan in plans} == {"2,0,3,1"}
    assert [plan["mems"] for plan in plans] == ["1", "0"]


def test_intel_tiles(node):
    root = node(gpus=[Gpu("0000:18:00.0", 0, "intel", partitions=2), Gpu("0000:98:00.0", 1, "intel", partitions=2)])
    flat = dry_run(root, open_mpi(1, 4), "--visible=own")
    assert (flat["mems"], flat["env"]["ZE_AFFINITY_MASK"]) == ("0", "1")
    composite = dry_run(root, open_mpi(1, 2, ZE_FLAT_DEVICE_HIERARCHY="COMPOSITE"), "--visible=own")
    assert (composite["mems"], composite["env"]["ZE_AFFINITY_MASK"]) == ("1", "1")


def test_an_amd_gpu_with_no_numa_node_is_found_by_its_link(node):
    plan = dry_run(node(gpus=[Gpu("0000:10:00.0", -1, "amd", linked_node=1)]), torchrun(0, 1))
    assert (plan["mems"], plan["warnings"]) == ("1", [])


def test_a_forced_node_needs_no_gpu(preset):
    by_rank = dry_run(preset("mi250x"), torchrun(1, 4), "--numa-from=rank")
    assert (by_rank["cpus"], by_rank["gpus"]) == ("16-31,80-95", [])
    assert (
        dry_run(preset("mi250x"), torchrun(1, 4, ROCR_VISIBLE_DEVICES=2), "--numa-from=visible")["cpus"]
        == "32-47,96-111"
    )


def test_big_cores_are_preferred(node):
    root = node(packages=1, threads=1, capacity=dict.fromkeys((0, 1, 4, 5), 700))
    assert [dry_run(root, torchrun(rank, 2))["cpus"] for rank in (0, 1)] == ["2-3", "6-7"]


def test_a_memoryless_node_borrows_the_nearest_memory(node):
    assert dry_run(node(numa_per_package=2, memoryless=(3,), gpus=gpus_on(3)), torchrun(0, 1))["mems"] == "2"


@pytest.mark.parametrize(
    ("name", "mode", "exported"),
    [
        ("mlx5_3", "ucx", {"UCX_NET_DEVICES": "mlx5_3:1"}),
        ("mlx5_3", "libfabric", {"FI_VERBS_DEVICE_NAME": "mlx5_3"}),
        ("rdmap1", "libfabric", {"FI_EFA_IFACE": "rdmap1"}),
        ("cxi2", "libfabric", {"FI_CXI_DEVICE_NAME": "cxi2"}),
        ("cxi2", "ucx", {}),
    ],
)
def test_nic_variables(node, name, mode, exported):
    root = node(nics=[Nic("0000:05:00.0", 0, name)])
    assert dry_run(root, torchrun(0, 1), "--nic", mode)["env"] == exported
    assert dry_run(root, torchrun(0, 1, **dict.fromkeys(exported, "mine")), "--nic", mode)["env"] == {}


def test_dead_iwarp_and_slow_nics_lose(node):
    nics = [
        Nic("0000:01:00.0", 0, "mlx5_0", active=False),
        Nic("0000:02:00.0", 0, "mlx5_1", node_type="4: RNIC"),
        Nic("0000:03:00.0", 0, "mlx5_2", gigabits=100),
        Nic("0000:04:00.0", 0, "mlx5_3"),
    ]
    assert dry_run(node(gpus=gpus_on(0), nics=nics), torchrun(0, 1))["nics"][0]["name"] == "mlx5_3"


@pytest.mark.parametrize("vendor", ["nvidia", "amd"])
def test_ranks_in_cgroups_of_their_own_get_full_and_disjoint_shares(node, vendor):
    plans = []
    for rank, own in enumerate((2, 0, 3, 1)):
        gpus = gpus_on(0, 0, 1, 1, vendor=vendor)
        for position, gpu in enumerate(gpus):
            gpu.permitted = position == own
        plans.append(dry_run(node(gpus=gpus), srun(rank, 4, SLURM_GPUS_ON_NODE=4, CUDA_VISIBLE_DEVICES=0)))
    assert [plan["cpus"] for plan in plans] == ["8-11,24-27", "0-3,16-19", "12-15,28-31", "4-7,20-23"]


def test_ranks_that_all_see_the_same_one_gpu_do_not_share_cores(node):
    root = node(gpus=gpus_on(0, 1))
    for launcher in (open_mpi, torchrun, lambda *a, **k: srun(*a, **k, SLURM_GPUS_ON_NODE=1)):
        assert are_disjoint(dry_run(root, launcher(rank, 2, CUDA_VISIBLE_DEVICES=1))["cpus"] for rank in (0, 1))


def test_a_remote_mask_is_kept_and_its_own_rank_warns(node):
    root = node(gpus=gpus_on(0, 1), allowed_cpus="4-7")
    env = srun(1, 2, SLURM_CPU_BIND_TYPE="mask_cpu:", SLURM_CPU_BIND_LIST="0xF,0xF0")
    assert dry_run(root, env)["cpus"] == "4-7"
    assert "rank 1 to CPUs 4-7, which are remote" in call(BIND, "--sysroot", root, "--", "true", env=env).stderr


@pytest.mark.parametrize("lost", ["sys/devices/system/node", "sys/devices/system/cpu", "sys/bus/pci", "proc/driver"])
def test_an_unreadable_machine_warns_once_and_still_binds(node, lost):
    root = node(gpus=gpus_on(0, 0, 1, 1))
    shutil.rmtree(root / lost)
    plans = [dry_run(root, torchrun(rank, 4)) for rank in range(4)]
    assert are_disjoint(plan["cpus"] for plan in plans)
    spoken = "".join(call(BIND, "--sysroot", root, "--", "true", env=torchrun(rank, 4)).stderr for rank in range(4))
    assert plans[0]["warnings"]
    assert [spoken.count(warning) for warning in plans[0]["warnings"]] == [1] * len(plans[0]["warnings"])
    call(BIND, "--sysroot", root, "--strict", "--dry-run", env=torchrun(3, 4), status=125)


@pytest.mark.parametrize("garbage", [b"", b"\xff\x00junk", b"-5", b"99999999999999999999", b"0-70000"])
def test_garbage_in_any_file_never_stops_the_job(node, garbage):
    root = node(
        cores_per_numa=1,
        threads=1,
        gpus=[Gpu("0000:10:00.0", 0), Gpu("0000:20:00.0", 1, "amd")],
        nics=[Nic("0000:05:00.0", 0, "mlx5_0")],
    )
    for path in [path for path in root.rglob("*") if path.is_file()]:
        good = path.read_bytes()
        path.write_bytes(garbage)
        assert dry_run(root, torchrun(1, 2))["cpus"], path
        path.write_bytes(good)


def test_tasks_with_the_same_mask_divide_it(node):
    env = {"SLURM_CPU_BIND_TYPE": "mask_cpu:", "SLURM_CPU_BIND_LIST": "0xFF,0xFF00,0xFF,0xFF00"}
    root = node(threads=1, allowed_cpus="8-15")
    assert [dry_run(root, srun(rank, 4, **env))["cpus"] for rank in (1, 3)] == ["8-11", "12-15"]


def test_private_gpus_in_a_partial_cpuset_get_disjoint_cores(node):
    root = node(numa_per_package=2, gpus=gpus_on(3, 3, 1, 1, 0, 0, 2, 2), threads=1, allowed_cpus="0-15")
    envs = [srun(rank, 4, CUDA_VISIBLE_DEVICES=gpu, SLURM_GPUS_PER_TASK=1) for rank, gpu in enumerate((2, 3, 6, 7))]
    assert are_disjoint(dry_run(root, env)["cpus"] for env in envs)


def test_several_private_gpus_for_each_task(node):
    root = node(threads=1, gpus=gpus_on(0, 0, 1, 1))
    plan = dry_run(root, srun(1, 2, CUDA_VISIBLE_DEVICES="2,3", SLURM_GPUS_ON_NODE=4), "--gpus-per-rank=2")
    assert (plan["cpus"], plan["warnings"]) == ("8-15", [])


def test_virtual_local_ranks_get_disjoint_cores(node):
    root = node(gpus=gpus_on(0, 0, 1, 1))
    envs = [torchrun(0, 4, RANK=rank, WORLD_SIZE=4, CUDA_VISIBLE_DEVICES=3 - rank) for rank in range(4)]
    assert are_disjoint(dry_run(root, env)["cpus"] for env in envs)


def test_a_cgroup_that_a_sockets_tasks_share_is_detected(node):
    gpus = gpus_on(0, 0, 1, 1)
    gpus[2].permitted = gpus[3].permitted = False
    root = node(gpus=gpus)
    assert "--gpu-bind=none" in dry_run(root, srun(0, 4, SLURM_GPUS_ON_NODE=4))["warnings"][0]
    assert dry_run(root, srun(0, 4, SLURM_GPUS_ON_NODE=2))["warnings"] == []


def test_cores_that_only_some_ranks_cannot_read_are_reported_once(node):
    root = node(threads=1, gpus=gpus_on(0, 0, 1, 1))
    for cpu in range(8, 16):
        shutil.rmtree(root / f"sys/devices/system/cpu/cpu{cpu}/topology")
    spoken = "".join(call(BIND, "--sysroot", root, "true", env=torchrun(rank, 4)).stderr for rank in range(4))
    assert spoken.count("share a core") == 1


@pytest.mark.parametrize(
    ("part", "model"), [("0xd4f", "Arm Neoverse V2"), ("0xd08", "Arm implementer 0x41 part 0xd08")]
)
def test_an_arm_processor_is_named_by_its_numbers(node, part, model):
    root = node()
    (root / "proc/cpuinfo").write_text(f"processor\t: 0\nCPU implementer\t: 0x41\nCPU part\t: {part}\n")
    assert shunter_json("topo", "--sysroot", root)["cpu_model"] == model


def test_gpu_memory_is_not_chosen_even_if_nothing_else_is_permitted(node):
    root = node(gpus=[Gpu("0009:01:00.0", 0, memory_node=2)], allowed_mems="2")
    assert dry_run(root, torchrun(0, 1))["mem_policy"] == "none"


def test_only_intel_graphics_are_left_out_at_their_usual_address(node):
    root = node(gpus=[Gpu("0000:00:02.0", 1)])
    shutil.rmtree(root / "proc/driver")
    assert dry_run(root, torchrun(0, 1))["gpus"] == [{"pci": "0000:00:02.0", "index": 0}]
