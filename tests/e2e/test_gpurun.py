import json

import pytest

from fake_node import Gpu
from harness import BUILD, CPUS, GPURUN, call, dry_run, open_mpi, srun, torchrun


@pytest.fixture
def gpurun(preset):
    """A dry run on eight GPUs of 110 compute units, on NUMA nodes 3, 3, 1, 1, 0, 0, 2, 2."""
    return lambda env, *flags: dry_run(preset("mi250x"), env, "--gpurun", *flags, "program")


def test_with_no_flag_a_rank_gets_its_gpus_whole_node(gpurun):
    plan = gpurun(open_mpi(2, 8))
    assert (plan["cpus"], plan["mem_policy"]) == ("16-31,80-95", "none")
    assert plan["env"] == {"ROCR_VISIBLE_DEVICES": "2", "OMPX_TARGET_TEAM_PROCS": "110"}
    assert gpurun({})["env"]["ROCR_VISIBLE_DEVICES"] == "0"


@pytest.mark.parametrize(
    ("flags", "policy"),
    [
        ("-m", "bind"),
        ("-numactl", "bind"),
        ("-numatcl", "bind"),
        ("-l", "local"),
        ("-m -l", "local"),
        ("-taskset", "none"),
        ("-s -q --quiet -rocmsmi -amdsmi", "none"),
    ],
)
def test_memory_flags(gpurun, flags, policy):
    plan = gpurun(open_mpi(0, 1), *flags.split())
    assert (plan["cpus"], plan["mems"], plan["mem_policy"]) == ("48-63,112-127", "3", policy)
    assert bool(plan["warnings"]) == (flags == "-m -l")


def test_forced_nodes_are_strict_and_export_nothing(gpurun):
    for plan in (
        gpurun(open_mpi(1, 4), "-nm"),
        gpurun({"OMPI_COMM_WORLD_LOCAL_RANK": 1}, "-nm"),
        gpurun({"ROCR_VISIBLE_DEVICES": 1}, "-nr"),
    ):
        assert (plan["cpus"], plan["mems"], plan["mem_policy"]) == ("16-31,80-95", "1", "bind")
        assert (plan["env"], plan["gpus"], plan["warnings"]) == ({}, [], [])


def test_ranks_that_share_a_gpu_split_its_compute_units(gpurun):
    assert gpurun(open_mpi(5, 32))["env"] == {
        "ROCR_VISIBLE_DEVICES": "1",
        "HSA_CU_MASK": "0:0x000000000000003FFFFFF8000000",
        "OMPX_TARGET_TEAM_PROCS": "27",
        "GPU_MAX_HW_QUEUES": "1",
        "LIBOMPTARGET_AMDGPU_NUM_HSA_QUEUES": "1",
    }
    assert "GPU_MAX_HW_QUEUES" not in gpurun(open_mpi(5, 32, GPU_MAX_HW_QUEUES=4))["env"]
    assert [gpurun(open_mpi(rank, 9))["env"]["ROCR_VISIBLE_DEVICES"] for rank in range(9)] == list("001122334")


def test_a_bias_moves_the_gpu_but_not_the_mask(gpurun):
    plain = gpurun(open_mpi(5, 32))["env"]
    assert gpurun(open_mpi(5, 32, GPURUN_DEVICE_BIAS=7))["env"] == {**plain, "ROCR_VISIBLE_DEVICES": "0"}
    assert gpurun(open_mpi(0, 1, GPURUN_DEVICE_BIAS=-1))["mems"] == "2"


def test_wide_masks_are_whole_and_unit_pairs_are_not_split(node):
    wide = dry_run(node(gpus=[Gpu("0000:10:00.0", 0, "amd", units=304)]), open_mpi(1, 2), "--gpurun")
    assert wide["env"]["HSA_CU_MASK"] == "0:0x0" + "F" * 38 + "0" * 38
    paired = dry_run(node(gpus=[Gpu("0000:10:00.0", 0, "amd", units=60, gfx=110000)]), open_mpi(1, 4), "--gpurun")
    assert int(paired["env"]["HSA_CU_MASK"][2:], 16) == (2**14 - 1) << 14


@pytest.mark.parametrize(
    ("env", "flags"), [({}, ["-nomask"]), ({"GPURUN_MASK_POLICY": "nomask"}, []), ({"HSA_CU_MASK": "0:0-7"}, [])]
)
def test_without_masks_ranks_take_the_gpus_in_turn(gpurun, env, flags):
    changes = gpurun(open_mpi(9, 16, **env), *flags)["env"]
    assert changes["ROCR_VISIBLE_DEVICES"] == "1"
    assert "HSA_CU_MASK" not in changes


def test_several_devices(gpurun):
    plan = gpurun(open_mpi(2, 3, GPURUN_DEVICE_BIAS=1), "-md", "3", "-m")
    assert (plan["env"]["ROCR_VISIBLE_DEVICES"], plan["env"]["LIBOMPTARGET_NUM_MULTI_DEVICES"]) == ("6,7,0", "3")
    assert (plan["cpus"], plan["mems"]) == ("32-63,96-127", "2-3")
    assert "overlap" in plan["warnings"][0]


def test_a_preset_device_is_left_alone(gpurun):
    one = gpurun(srun(1, 8, ROCR_VISIBLE_DEVICES=6))
    assert (one["mems"], one["env"].get("HSA_CU_MASK"), one["env"].get("ROCR_VISIBLE_DEVICES")) == ("2", None, None)
    several = gpurun(open_mpi(3, 4, ROCR_VISIBLE_DEVICES="2,4"))
    assert "ROCR_VISIBLE_DEVICES" not in several["env"]
    assert (several["mems"], several["env"]["HIP_VISIBLE_DEVICES"], several["env"]["HSA_CU_MASK"][:2]) == (
        "0",
        "1",
        "1:",
    )


def test_a_torch_program_is_pointed_at_its_one_device(gpurun):
    assert gpurun(torchrun(3, 8))["env"]["LOCAL_RANK"] == "0"


def test_a_forced_node_selects_no_gpu_and_so_keeps_the_local_rank(gpurun):
    assert gpurun(torchrun(3, 4), "-nm", "--nic=libfabric")["env"] == {"FI_CXI_DEVICE_NAME": "cxi0"}


def test_device_types(node):
    root = node(gpus=[Gpu("0000:10:00.0", 0, "amd", gfx=110000), Gpu("0000:20:00.0", 1, "amd", gfx=90010)])
    assert (
        dry_run(root, {"GPURUN_VISIBLE_DEVICE_TYPES": "gfx90a,gfx942"}, "--gpurun")["env"]["ROCR_VISIBLE_DEVICES"]
        == "1"
    )


def test_nobind_and_bypass(gpurun):
    for plan in (gpurun(open_mpi(2, 8), "-nobind"), gpurun(open_mpi(2, 8, GPURUN_BYPASS=2), "-m")):
        assert (plan["cpus"], plan["mem_policy"], plan["env"]["ROCR_VISIBLE_DEVICES"]) == ("0-127", "none", "2")
    bypassed = gpurun(open_mpi(7, 8, GPURUN_BYPASS=1), "-nm")
    assert (bypassed["cpus"], bypassed["env"], bypassed["warnings"]) == ("0-127", {}, [])


@pytest.mark.parametrize(
    ("env", "flags"),
    [
        ({}, "-nr"),
        ({"ROCR_VISIBLE_DEVICES": "GPU-abc"}, "-nr"),
        (open_mpi(4, 8), "-nm"),
        ({}, "-md 9"),
        ({}, "-md x"),
        ({"ROCR_VISIBLE_DEVICES": 0}, "-md 1"),
        ({"GPURUN_MASK_POLICY": "odd"}, ""),
        ({"GPURUN_DEVICE_BIAS": "x"}, ""),
        ({"GPURUN_VISIBLE_DEVICE_TYPES": "gfx1"}, ""),
        (open_mpi(0, 1000), ""),
        ({}, "-typo"),
    ],
)
def test_it_never_runs_unbound_after_an_error(preset, env, flags):
    assert call(GPURUN, "--sysroot", preset("mi250x"), *flags.split(), "echo", "ran", env=env, status=125).stdout == ""


def test_under_its_own_name_it_keeps_arguments_and_status():
    assert not (BUILD / "bin/gpurun").exists()
    assert call(GPURUN, "sh", "-c", 'echo "$1"; exit 9', "sh", "a  b", status=9).stdout == "a  b\n"
    assert json.loads(call(GPURUN, "--dry-run", "--json", "-nobind").stdout)["cpus"].startswith(str(CPUS[0]))


def test_what_it_prints(preset):
    def output(*flags, **env):
        done = call(GPURUN, "--sysroot", preset("mi250x"), *flags, env=open_mpi(0, 1, **env))
        return done.stdout, done.stderr

    assert "ROCR_VISIBLE_DEVICES=0\n  touch 'a b'\n" in output("-dryrun", "touch", "a b")[0]
    assert "7    0000:de:00.0  2     gfx90a  GPU-b256278bf70400b8  32-47,96-111" in output("-topo")[0]
    assert output("-nobind", "true") == ("", "")
    assert "GPU 0 (0000:c1:00.0)" in output("-nobind", "true", GPURUN_VERBOSE=1)[1]
    assert "0000:de:00.0" in output("-vv", "-nobind", "true")[1]
    assert all("-nomask" in output(flag)[0] for flag in ("-h", "-help", "--help"))
    assert output("-version") == output("--version")
