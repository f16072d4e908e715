"""Faults that users have reported against other binders, each rebuilt as a fake node.

A test is named after the right result; its docstring names the report. The refused memory policy of
sgl-project/sglang#27368 needs a real kernel, and is in test_wrapper.py.
"""

from fake_node import Gpu, Nic, gpus_on
from harness import BIND, are_disjoint, call, dry_run, ids, open_mpi, shunter, srun, torchrun


def test_kfd_is_joined_to_pci_by_address(preset):
    """ROCm/llvm-project#619"""
    assert [dry_run(preset("mi300a"), open_mpi(rank, 4), "--gpurun")["mems"] for rank in range(4)] == list("0123")


def test_no_openmp_placement_is_exported(preset):
    """llnl/mpibind#41; test_torch.py checks the mask after the import."""
    plan = dry_run(preset("mi250x"), {"FLUX_TASK_LOCAL_ID": 1, "FLUX_JOB_SIZE": 2, "FLUX_JOB_NNODES": 1})
    assert (plan["cpus"], plan["env"]) == ("56-63,120-127", {})


def test_a_nested_instance_keeps_to_its_cpus(node):
    """llnl/mpibind#31"""
    root = node(cores_per_numa=24, threads=1, allowed_cpus="46-47")
    assert dry_run(root, {"FLUX_TASK_LOCAL_ID": 0, "FLUX_JOB_SIZE": 1, "FLUX_JOB_NNODES": 1})["cpus"] == "46-47"


def test_pci_order_accompanies_every_index(node):
    """flux-framework/flux-core#1598"""
    root = node(gpus=gpus_on(0, 0, 1, 1))
    for options in ((), ("--visible=own",)):
        assert (
            dry_run(root, torchrun(0, 1, CUDA_VISIBLE_DEVICES="0,3"), *options)["env"]["CUDA_DEVICE_ORDER"]
            == "PCI_BUS_ID"
        )


def test_hip_counts_in_kfd_order(node):
    """pytorch/pytorch#131901"""
    plan = dry_run(node(gpus=gpus_on(0, 1, vendor="amd")[::-1]), torchrun(0, 1, HIP_VISIBLE_DEVICES=0))
    assert (plan["gpus"], plan["mems"]) == ([{"pci": "0000:18:00.0", "index": 0}], "1")


def test_a_mig_instance_is_passed_on_unchanged(node):
    """vllm-project/vllm#41848"""
    env = torchrun(0, 1, CUDA_VISIBLE_DEVICES="MIG-8a4f1c52-0000-4000-8000-000000000000")
    unknown_parent = dry_run(node(gpus=gpus_on(0, 1)), env, "--visible=own")
    assert "CUDA_VISIBLE_DEVICES" not in unknown_parent["env"]
    assert "cannot tell which GPU" in unknown_parent["warnings"][0]
    only_parent = dry_run(node(gpus=gpus_on(1)), env)
    assert (only_parent["mems"], only_parent["warnings"]) == ("1", [])


def test_stacked_variables_that_leave_no_gpu_are_explained(preset):
    """Parsl/parsl#3858"""
    env = srun(1, 2, ROCR_VISIBLE_DEVICES=1, CUDA_VISIBLE_DEVICES=1)
    assert dry_run(preset("mi250x"), env)["gpus"] == []
    assert (
        "counts from 0 within ROCR_VISIBLE_DEVICES=1"
        in call(BIND, "--sysroot", preset("mi250x"), "true", env=env).stderr
    )


def test_with_a_gpu_per_task_each_rank_uses_device_0(preset):
    """deepspeedai/DeepSpeed#3165"""
    for rank in range(8):
        plan = dry_run(preset("dgx-b300"), srun(rank, 8, CUDA_VISIBLE_DEVICES=rank, LOCAL_RANK=rank))
        assert plan["gpus"][0]["index"] == 0
        assert plan["env"].get("LOCAL_RANK", "0" if rank == 0 else None) == "0"
        assert plan["cpus"] == dry_run(preset("dgx-b300"), torchrun(rank, 8))["cpus"]


def test_by_default_all_ranks_see_one_list(preset):
    """vllm-project/vllm#44556"""
    plans = [dry_run(preset("dgx-b300"), torchrun(rank, 8)) for rank in range(8)]
    assert [plan["gpus"][0]["index"] for plan in plans] == list(range(8))
    assert not any("CUDA_VISIBLE_DEVICES" in plan["env"] for plan in plans)


def test_per_task_device_cgroups_are_detected(node):
    """open-mpi/ompi#11949"""
    gpus = gpus_on(0, 0, 1, 1)
    for gpu in gpus[1:]:
        gpu.permitted = False
    (warning,) = dry_run(
        node(gpus=gpus), srun(0, 4, CUDA_VISIBLE_DEVICES=0, SLURM_GPUS_ON_NODE=4, SLURMD_TRES_BIND="gpu:closest")
    )["warnings"]
    assert "--gpu-bind=none or --gres-flags=allow-task-sharing" in warning


def test_lists_are_cut_to_what_is_permitted(node):
    """mlcommons/training_results_v0.7#6"""
    root = node(cores_per_numa=16, allowed_cpus="0-23")
    lists = "0-7,32-39:8-15,40-47:16-23,48-55:24-31,56-63"
    plans = [dry_run(root, srun(rank, 4), "--cpus", lists) for rank in range(4)]
    assert [plan["cpus"] for plan in plans] == ["0-7", "8-15", "16-23", "16-23"]
    assert all("not permitted" in plan["warnings"][0] for plan in plans)


def test_the_local_size_is_the_nodes_not_the_jobs(node):
    """sgl-project/sglang#11389"""
    root = node(cores_per_numa=48, gpus=gpus_on(0, 0, 0, 0, 1, 1, 1, 1))
    cpus = [dry_run(root, torchrun(rank, 8, RANK=8 + rank, WORLD_SIZE=16))["cpus"] for rank in range(8)]
    assert cpus == [f"{12 * r}-{12 * r + 11},{96 + 12 * r}-{107 + 12 * r}" for r in range(8)]


def test_memory_spills_by_default_and_a_strict_limit_is_shown(preset):
    """vllm-project/vllm#51584"""
    assert dry_run(preset("mi300a"), torchrun(0, 1))["mem_policy"] == "preferred"
    assert "at most 128 GiB" in call(BIND, "--sysroot", preset("mi300a"), "--mem=bind", "--dry-run").stdout


def test_each_apu_keeps_its_ranks_memory_and_free_memory_is_shown(preset):
    """ROCm/amdgpu#186"""
    assert dry_run(preset("mi300a"), torchrun(0, 1))["mems"] == "0"
    assert shunter("topo", "--sysroot", preset("mi300a")).stdout.count("(124 GiB free)") == 4


def test_no_numa_node_means_unknown(node):
    """tensorflow/tensorflow#53184"""
    assert dry_run(node(packages=1, gpus=gpus_on(-1)), torchrun(0, 1))["warnings"] == []
    plan = dry_run(node(gpus=gpus_on(-1)), torchrun(0, 1))
    assert (plan["mems"], len(plan["warnings"])) == ("0-1", 1)


def test_nccl_is_left_to_pick_its_own_nics(preset):
    """NVIDIA/nccl#1478"""
    for mode in ("none", "ucx", "libfabric"):
        assert "NCCL_IB_HCA" not in dry_run(preset("dgx-b300"), torchrun(1, 4), "--nic", mode)["env"]


def test_twin_nics_are_both_used(node):
    """openucx/ucx#8401"""
    root = node(
        gpus=[Gpu(f"0000:1{i}:00.0", 0, switch=0) for i in (0, 1)],
        nics=[Nic(f"0000:2{i}:00.0", 0, f"mlx5_{i}", switch=0) for i in (0, 1)],
    )
    assert [dry_run(root, open_mpi(rank, 2), "--nic=ucx")["env"]["UCX_NET_DEVICES"] for rank in (0, 1)] == [
        "mlx5_0:1",
        "mlx5_1:1",
    ]


def test_workers_of_one_slurm_task_are_told_apart(node):
    """Lightning-AI/pytorch-lightning#11406"""
    root = node(gpus=gpus_on(0, 0, 1, 1))
    plans = [dry_run(root, srun(0, 1, SLURM_PROCID=0, LOCAL_RANK=rank)) for rank in range(4)]
    assert [plan["gpus"][0]["index"] for plan in plans] == [0, 1, 2, 3]
    assert are_disjoint(plan["cpus"] for plan in plans)


def test_priority_cores_are_honoured_and_shown(preset):
    """NVIDIA-NeMo/Megatron-Bridge#6056"""
    for rank in range(8):
        assert ids(dry_run(preset("dgx-b300"), srun(rank, 8), "--priority-cores=on")["cpus"]) == {
            16 * rank,
            16 * rank + 1,
        }
    assert (
        "priority cores 0-1,16-17,"
        in call(BIND, "--sysroot", preset("dgx-b300"), "--priority-cores=on", "--dry-run").stdout
    )
