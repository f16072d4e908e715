"""`stack test` up to the point where it needs EasyBuild, and `stack report`."""

import json
from pathlib import Path

import pytest

from easyconfigs import add, write
from fake_node import gpus_on
from harness import shunter, shunter_json


def test_a_missing_eb_is_named_with_the_next_step():
    done = shunter("stack", "test", add("tree", "a", "1"), env={"PATH": "/nowhere"}, status=2)
    assert "'eb' was not found" in done.stderr
    assert "module load EasyBuild" in done.stderr
    assert not Path("shunter-runs").exists()


def test_bad_input_is_refused_before_any_build():
    good = add("tree", "a", "1")
    test = ("stack", "test", "--eb", "true")
    assert "bad.eb:2: syntax error" in shunter(*test, good, write(".", "bad.eb", "\nx = ("), status=2).stderr
    Path("job.toml").write_text('name = "j"\ncomand = ["true"]\n')
    done = shunter(*test, good, "--job", "job.toml", "--report", "nowhere/r", status=2)
    assert "job.toml:2" in done.stderr
    assert "cannot write in nowhere" in done.stderr


def test_a_file_is_built_after_those_that_it_needs():
    files = [add("new", "top", "1", run="('middle', '1')"), add("new", "bottom", "1")]
    add("tree", "middle", "1", run="('bottom', '1')")
    cases = shunter_json("stack", "test", *files, "--tree", "tree", "--eb", "true", "--dry-run")["cases"]
    assert [case["name"] for case in cases] == ["build-bottom-1", "build-top-1"]


def test_files_that_need_each_other_are_each_built_once():
    files = [add("new", name, "1", run=f"('{other}', '1'), ('c', '1')") for name, other in ("ab", "ba", "cc")]
    cases = shunter_json("stack", "test", *files, "--eb", "true", "--dry-run")["cases"]
    assert [case["name"] for case in cases] == ["build-c-1", "build-b-1", "build-a-1"]


@pytest.mark.parametrize("folder", ["", " (build directory: /b/a: 1)"], ids=["EasyBuild 5", "EasyBuild 4"])
def test_the_reason_for_a_failure_is_that_of_eb(folder):
    eb = write(
        ".", "eb", f"#!/bin/sh\necho '== FAILED: Installation ended unsuccessfully{folder}: no: x (took 1 secs)'"
    )
    eb.chmod(0o755)
    (outcome,) = shunter_json("stack", "test", add("tree", "a", "1"), "--eb", "./eb", status=1)["easyconfigs"]
    assert (outcome["status"], outcome["reason"]) == ("fail", "no: x")


def test_a_program_that_builds_nothing_is_no_success_and_gets_its_words_as_typed():
    file = write("${HOME} 'x\"", "a-1.eb", "name = 'a'\nversion = '1'\ntoolchain = SYSTEM\n")
    report = shunter_json("stack", "test", file, "--eb", "echo", status=1)
    assert (report["succeeded"], report["total"]) == (0, 1)
    done = shunter("stack", "test", file, "--eb", "echo", "--", "--x=${HOME}$${rank}\\", status=1)
    assert f"{file.resolve()} --trace --robot={file.resolve().parent} --x=${{HOME}}$${{rank}}\\\n" in done.stdout


def test_a_build_records_the_gpus_and_driver_of_its_node(node):
    root = node(gpus=gpus_on(0, 1))
    write(root, "sys/module/nvidia/version", "550.54\n")
    write(root, "etc/os-release", 'NAME="Some"\nPRETTY_NAME="Some Linux 9"\n')
    shunter("stack-step", "host.json", "--sysroot", root, "--", "true")
    host = json.loads(Path("host.json").read_text())
    assert (host["os"], host["cpu"], host["driver"]) == ("Some Linux 9", "Imaginary CPU", "550.54")
    assert host["gpus"].startswith("2 x ")


def test_a_build_takes_neither_the_container_nor_the_tags_of_jobs():
    Path("site.toml").write_text('name = "s"\ncontainer = { engine = "apptainer", image = "train.sif" }\n')
    options = ("--eb", "true", "--site", "site.toml", "--tag", "quick", "--dry-run")
    (case,) = shunter_json("stack", "test", add("tree", "a", "1"), *options)["cases"]
    assert "a-1.eb --trace" in case["commands"]
    assert "apptainer" not in case["commands"]


def report(path, cluster, time, gpus="", **statuses):
    host = {"name": f"{cluster}{len(gpus)}", "os": "Linux", "arch": "x86_64", "cpu": "Zen", "gpus": gpus}
    files = [{"file": f"{name}.eb", "digest": "1", "status": "success", **more} for name, more in statuses.items()]
    Path(path).write_text(
        json.dumps({"format": 1, "cluster": cluster, "time": time, "host": host, "easyconfigs": files})
    )
    return path


def test_reports_merge_into_a_matrix_where_the_latest_counts():
    failed = {"status": "fail", "reason": "a | b\n<i>"}
    files = [
        report("late.json", "north", "2", a={}, b={"status": "not built"}),
        report("early.json", "north", "1", a=failed, b={}),
        report("south.json", "south", "1", a=failed),
        report("gpu.json", "south", "1", "4 x H100", b={"digest": "2"}),
    ]
    text = shunter("stack", "report", *files).stdout
    assert text.startswith(
        "| Easyconfig | north | south (south0) | south (south8) |\n"
        "| --- | --- | --- | --- |\n"
        "| a.eb | SUCCESS | **FAIL** | - |\n"
        "| b.eb | SUCCESS | - | SUCCESS |\n"
        "| Succeeded | 2 of 2 | 0 of 1 | 1 of 1 |\n"
    )
    assert "south8 - Linux, x86_64, Zen, 4 x H100\n" in text
    assert "- a.eb on south (south0): a \\| b" in text
    assert "<i>" not in text
    assert "b.eb was not the same text on every cluster" in text
    assert len(shunter_json("stack", "report", *files, "--out", "matrix.md")["clusters"]) == 3
    assert Path("matrix.md").read_text() == text


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\n"), ("utf-8", " \t\r\n")])
def test_reports_as_people_save_them(encoding, newline):
    clean = report("clean.json", "north", "1", a={})
    text = json.dumps(json.loads(Path(clean).read_text()), indent="\t")
    Path("saved.json").write_bytes(text.replace("\n", newline).encode(encoding))
    assert shunter("stack", "report", "saved.json").stdout == shunter("stack", "report", clean).stdout


@pytest.mark.parametrize("text", ["# Markdown", "[]", '{"format": 1, "cluster": "a", "easyconfigs": [{"file": "a"}]}'])
def test_what_is_no_report_is_refused(text):
    Path("r.json").write_text(text)
    assert "r.json: this is not a test report" in shunter("stack", "report", "r.json", status=2).stderr
