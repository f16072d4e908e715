"""The build's own promises."""

import re
from pathlib import Path

import pytest

from harness import BUILD, ROOT, call, shunter, write_job


def test_the_layer_check_catches_an_include_from_below():
    for folder in ("low", "high"):
        Path(folder).mkdir()
    Path("CMakeLists.txt").write_text("shunter_layer(low)\nshunter_layer(high)\n")
    Path("high/a.cpp").write_text('#include "low/a.hpp"\n')
    call(ROOT / "scripts/check-layers", ".")
    Path("low/a.cpp").write_text('#include "high/a.hpp"\n')
    assert "low/a.cpp:1" in call(ROOT / "scripts/check-layers", ".", status=1).stdout


@pytest.mark.release
def test_an_installed_tree_runs_jobs_and_has_the_gpurun_link():
    call("cmake", "--install", BUILD, "--prefix", Path("in stall").resolve())
    call("in stall/bin/shunter", "run", write_job(["true"]))
    assert "-nomask" in call("in stall/libexec/shunter/gpurun", "-h").stdout


def test_every_command_has_help_that_fits_a_terminal():
    commands = re.findall(r"^  (\w+(?: \w+)?)  ", shunter("--help").stdout, re.M)
    assert {"run", "explain", "judge", "topo", "plan", "audit", "probe", "bind"} <= set(commands)
    for command in commands:
        text = shunter(*command.split(), "--help").stdout
        assert "Examples:" in text
        assert max(map(len, text.splitlines())) <= 80, command
