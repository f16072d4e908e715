"""Past a limit, `stack` names the place and the next step, within 2 GB of memory."""

import os
import subprocess
from pathlib import Path

import pytest

from easyconfigs import add, write
from harness import cap_memory, shunter

pytestmark = pytest.mark.release

HEAD = "name = 'a'\nversion = '1'\ntoolchain = SYSTEM\n"
DEEP = 200_000
TEST = ("test", "--eb", "true", "--dry-run")

PROGRAMS = {
    "round brackets": ("x = " + "(" * DEEP + ")" * DEEP, "limit of 100 levels"),
    "square brackets": ("x = " + "[" * DEEP + "]" * DEEP, "limit of 100 levels"),
    "braces": ("x = " + "{" * DEEP + "}" * DEEP, "limit of 100 levels"),
    "brackets in an f-string": ("x = f'{" + "(" * DEEP + ")" * DEEP + "}'", "limit of 100 levels"),
    "lambdas": ("x = " + "lambda: " * DEEP + "1", "limit of 100 levels"),
    "conditionals": ("x = " + "1 if 1 else " * 100_000 + "1", "limit of 100 levels"),
    "operators": ("x = " + "1 + " * DEEP + "1", "limit of 500 operations"),
    "attributes": ("x = a" + ".b" * DEEP, "limit of 500 operations"),
    "a text that doubles": ("x = 'a'" + "; x += x" * 64, "limit of 32"),
    "a list that doubles": ("x = [1]" + "; x += x" * 64, "limit of 32"),
    "a huge range": ("x = list(range(2000000000))", "limit of 32"),
    "loops in loops": ("r = 'a' * 999; x = [1 for a in r for b in r for c in r if 0]", "the limit of"),
    "dependencies": ("dependencies = [('b', '1')] * 1001", "limit of 1000 dependencies"),
}


def stack(*words, status=2, **options):
    return shunter("stack", *words, status=status, preexec_fn=cap_memory, **options)


@pytest.mark.parametrize("name", PROGRAMS)
def test_an_easyconfig_past_a_limit_is_refused(name):
    program, message = PROGRAMS[name]
    said = stack(*TEST, write(".", "a-1.eb", HEAD + program)).stderr
    assert said.startswith("a-1.eb:4: ")
    assert message in said
    assert "write this part of the file smaller" in said


@pytest.mark.parametrize("words", [TEST, ("report",), ("list", "--tree", ".", "--toolchains")], ids=lambda w: w[0])
def test_an_endless_file_is_refused(words):
    assert "/dev/zero: the file is larger than the limit" in stack(*words, "/dev/zero").stderr
    with subprocess.Popen(["yes", "#"], stdout=subprocess.PIPE) as endless:
        assert "larger than the limit" in stack(*words, "/dev/stdin", stdin=endless.stdout).stderr


@pytest.mark.parametrize("opener", ["[", '{"a":'])
def test_a_deeply_nested_report_is_refused(opener):
    text = opener * DEEP + "1" + ("]" if opener == "[" else "}") * DEEP
    assert "r.json: this is not a test report" in stack("report", write(".", "r.json", text)).stderr


def test_a_tree_that_is_too_deep_is_refused():
    Path("tree", *"a" * 33).mkdir(parents=True)
    assert "deeper than the limit of 32 folders" in stack("list", "--tree", "tree").stderr


@pytest.mark.parametrize(("levels", "files"), [(12, 0), (3, 300)], ids=["folders", "files"])
def test_a_tree_that_links_multiply_is_refused(levels, files):
    for level in range(levels + 1):
        os.mkdir(str(level))
        for link in range(10 if level < levels else 0):
            os.symlink(f"../{level + 1}", f"{level}/{link}")
    for number in range(files):
        write(str(levels), f"{number}.eb", HEAD)
    assert "limit of 100000 folders or 250000 easyconfigs" in stack("list", "--tree", "0").stderr


def test_a_long_chain_of_dependencies_that_ends_in_a_cycle_is_followed():
    length = 3000
    for number in range(length):
        text = f"name = 'p'\nversion = '{number}'\ntoolchain = SYSTEM\ndeps = [('p', '{(number + 1) % length}')]"
        write("tree", f"p-{number}.eb", text)
    add("tree", "Net", "1")
    add("tree", "Net", "2", run="('p', '0')")
    add("tree", "Ring", "1", suffix="-Net-1", run="('Net', '1')")
    stack("derive", "Ring", "--version", "1", "--for", "Net", "--tree", "tree", "--out", "out", status=0)
    assert os.listdir("out") == ["Ring-1-Net-2.eb"]
    cases = stack(*TEST, "out/Ring-1-Net-2.eb", "tree/p-2999.eb", "--tree", "tree", status=0).stdout
    assert cases.index("p-2999.eb") < cases.index("Ring-1-Net-2.eb")


def test_a_large_file_that_needs_many_edits_is_refused():
    for version in "12":
        libraries = [f"('lib{number}', '{version}')" for number in range(40)]
        for number in range(40):
            add("tree", f"lib{number}", version)
        add("tree", "Net", version, run=", ".join(libraries))
    add("tree", "Ring", "1", run=", ".join([*libraries, "('Net', '2')"]), rest="#" * 1_000_000)
    done = stack("derive", "Ring", "--version", "1", "--for", "Net", "--tree", "tree", "--out", "out", status=1)
    assert "edits is past the limit of 32" in " ".join(done.stdout.split())
    assert os.listdir("out") == []
