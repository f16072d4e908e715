"""What `make build-aarch64` leaves. tests/support/with-emulator runs the wrapper's and the plugin's own tests on it."""

import re
from pathlib import Path

import pytest

from harness import BUILD, call
from slurm_jobs import slurm_job


@pytest.fixture
def rendered():
    """The batch script for Arm nodes, from an installed tree that has been moved."""
    call("cmake", "--install", BUILD, "--prefix", Path("first").resolve())
    Path("first").rename("moved")
    Path("site.toml").write_text("scheduler = 'slurm'\nnode.arch = 'aarch64'\n")
    job = slurm_job(["true"], "tuner.record = true\ncontainer = { engine = 'apptainer', image = '/a.sif' }")
    return call("moved/bin/shunter", "run", job, "--site", "site.toml", "--dry-run").stdout


def test_arm_nodes_get_a_static_arm_wrapper_that_runs(rendered):
    (wrapper,) = set(re.findall(r"/[^\s:=]*/shunter-bind", rendered))
    headers = call("readelf", "--file-header", "--program-headers", wrapper).stdout
    assert "AArch64" in headers
    assert "INTERP" not in headers
    assert call("qemu-aarch64", wrapper, "--local-rank=0", "--local-size=1", "echo", "bound").stdout == "bound\n"


def test_arm_nodes_get_an_arm_plugin(rendered):
    (plugin,) = set(re.findall(r"/[^\s:=]*/libnccl-tuner-shunter.so", rendered))
    assert "AArch64" in call("readelf", "--file-header", plugin).stdout
