"""Real Apptainer, Lmod, MPIs and Horovod, here and under Slurm. It runs inside tests/support/with-slurm."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from harness import ROOT, call, log_of, need, run_case, shunter, tool
from slurm_jobs import SLURM, all_text_under, slurm_job
from slurm_lab import empty_queue  # noqa: F401

MPI_PROGRAM = """
#include <stdio.h>
int MPI_Init(), MPI_Finalize(), MPI_Comm_size();
int main(int argc, char** argv) {
  int size;
  MPI_Init(&argc, &argv);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  printf("world of %d\\n", size);
  return MPI_Finalize();
}
"""
HERE_AND_SLURM = pytest.mark.parametrize(("options", "nodes"), [((), 1), (SLURM, 2)], ids=["here", "slurm"])


def make_image():
    """Busybox and nothing else: no libc, no bash. It sets two variables of its own."""
    need("busybox")
    image = Path("image").resolve()
    for folder in ("bin", "etc", "proc", "sys", "dev", "tmp", "var/tmp", "root", ".singularity.d/env"):
        (image / folder).mkdir(parents=True)
    shutil.copy(shutil.which("busybox"), image / "bin")
    for name in ("sh", "cat", "test"):
        (image / "bin" / name).symlink_to("busybox")
    (image / "etc/passwd").touch()
    (image / "etc/group").touch()
    (image / ".singularity.d/env/10-docker2singularity.sh").write_text("export MODE=image HF_TOKEN=image\n")
    return image


@HERE_AND_SLURM
def test_apptainer(options, nodes):
    path = f"{tool('apptainer', 'apptainer').parent}:{os.environ['PATH']}"
    Path("data").mkdir()
    Path("data/token").write_text("hunter$(2)")
    Path("table.conf").write_text("allreduce,0,1024,tree,ll,-1,-1,-1\n")
    script = """test ! -e /usr/bin/env -a "$HF_TOKEN" = "$(cat token)" -a -e $NCCL_TUNER_PLUGIN &&
        echo "$RANK/$WORLD_SIZE $MODE $LIST $(cat $NCCL_TUNER_CONFIG_FILE)"
    """
    rest = f"""
        env = {{ MODE = "`job` $HOME", HF_TOKEN = "${{HF_TOKEN}}", prepend.LIST = "r${{rank}}" }}
        tuner.table = "table.conf"
        [container]
        engine = "apptainer"
        image = "{make_image()}"
        mounts = ["${{job_dir}}/data:/data:ro"]
        workdir = "/data"
        args = ["--userns", "--no-mount=tmp,home,cwd"]
    """
    case = run_case(slurm_job(script, rest, nodes, 2), *options, env={"PATH": path, "HF_TOKEN": "hunter$(2)"})
    ranks = 2 * nodes
    assert sorted(re.findall(r"^\d: (\d/.*)", log_of(case), re.M)) == [
        f"{r}/{ranks} `job` $HOME r{r} allreduce,0,1024,tree,ll,-1,-1,-1" for r in range(ranks)
    ]
    assert len(json.loads(Path(case["dir"], "placement.json").read_text())["ranks"]) == ranks
    assert "hunter" not in all_text_under(case["dir"]).replace("shunter", "")


@HERE_AND_SLURM
def test_modules_under_lmod(options, nodes):
    need("/usr/share/lmod/lmod/libexec/lmod")
    here = Path.cwd()
    for folder in ("modules/greeter", "bin"):
        Path(folder).mkdir(parents=True)
    Path("modules/greeter/1.0.lua").write_text(
        f'prepend_path("PATH", "{here}/bin")\nsetenv("A", "1")\nsetenv("B", "1")'
    )
    Path("bin/greet").write_text('#!/bin/sh\necho "greetings $A $B"\n')
    Path("bin/greet").chmod(0o755)
    env = {"MODULEPATH": here / "modules", "HOME": here}
    job = slurm_job(["greet"], "launch.modules = ['greeter/1.0']\nenv.B = 'job'", nodes)
    assert log_of(run_case(job, *options, env=env)).count("greetings 1 job") == nodes
    done = shunter("run", job, *options, "--set", "launch.modules=greeter/2.0", env=env, status=1 if options else 2)
    assert "greeter/2.0" in done.stdout + done.stderr


def test_mpi_programs_find_their_peers_across_nodes():
    """The programs are linked by hand, so that no MPI's headers are needed."""
    worlds = {
        "libmpi.so.40": "extern char ompi_mpi_comm_world;\n#define MPI_COMM_WORLD &ompi_mpi_comm_world",
        "libmpich.so.12": "#define MPI_COMM_WORLD 0x44000000",
    }
    for library, world in worlds.items():
        source = world + MPI_PROGRAM
        call("cc", "-std=gnu11", "-xc", "-", f"-l:{library}", "-o", library.partition(".")[0], input=source)
    assert "set launch.mpi" in shunter("run", slurm_job(["./libmpich"]), *SLURM, status=2).stderr
    for program, launch in [
        ("./libmpich", "mpi = 'pmi2'"),
        ("./libmpi", "launcher = 'mpirun'\nprogram = 'mpirun.openmpi'"),
        ("./libmpich", "launcher = 'mpirun'\nprogram = 'mpirun.mpich'"),
    ]:
        case = run_case(slurm_job([program], f"resources.time_limit = '100s'\n[launch]\n{launch}", ranks=2), *SLURM)
        assert log_of(case).count("world of 4") == 4, launch


def test_the_horovod_job():
    path = f"{tool('horovod', 'horovodrun').parent}:{os.environ['PATH']}"
    case = run_case(ROOT / "data/jobs/horovod/job.toml", "--set", "vars.rounds=3", env={"PATH": path}, timeout=600)
    assert "the all-reduce is right on 2 ranks" in log_of(case)
    assert case["metrics"]["throughput"]["value"] > 0
    ranks = json.loads(Path(case["dir"], "placement.json").read_text())["ranks"]
    assert [(rank["local_rank"], rank["local_size"]) for rank in ranks] == [(0, 2), (1, 2)]
    assert ranks[0]["cpus"] != ranks[1]["cpus"] or ranks[0]["warnings"]
