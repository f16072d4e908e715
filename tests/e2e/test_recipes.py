"""The easyconfig and the Spack package of shunter itself keep in step with its build."""

import ast
import re

import pytest

from easyconfigs import listing
from harness import ROOT

PACKAGE = ROOT / "packaging/spack/spack_repo/shunter/packages/shunter/package.py"

# What CMake looks for: its names in EasyBuild and in Spack.
PACKAGES = {
    "PkgConfig": ("pkgconf", "pkgconfig"),
    "EXPAT": ("expat", "expat"),
    "Lua": ("Lua", "lua"),
    "sqlite3": ("SQLite", "sqlite"),
    "yaml-cpp": ("yaml-cpp", "yaml-cpp"),
    "hwloc": ("hwloc", "hwloc"),
    "re2": ("RE2", "re2"),
    "fmt/core.h": ("fmt", "fmt"),
    "tl/expected.hpp": ("tl-expected", "tl-expected"),
    "nlohmann/json.hpp": ("nlohmann_json", "nlohmann-json"),
    "toml++/toml.h": ("tomlplusplus", "tomlplusplus"),
    "CLI/CLI.hpp": ("CLI11", "cli11"),
}


@pytest.fixture
def version():
    return re.search(r"project\(shunter VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]


@pytest.fixture
def looked_for():
    text = (ROOT / "cmake/Dependencies.cmake").read_text()
    names = re.findall(r"find_package\((\w+)", text) + re.findall(r"IMPORTED_TARGET ([\w-]+)", text)
    return {*names, *" ".join(re.findall(r"(?:set\(|APPEND )headers ([^)]+)", text)).split()} - {"Threads"}


def directives(name):
    calls = (node for node in ast.walk(ast.parse(PACKAGE.read_text())) if isinstance(node, ast.Call))
    return [each.args[0].value for each in calls if getattr(each.func, "id", "") == name]


def test_the_easyconfig_has_the_version_and_every_library(version, looked_for):
    rows, _ = listing(ROOT / "packaging/easybuild")
    (row,) = (each for each in rows.values() if each["name"] == "shunter")
    assert row["version"] == version
    assert row["file"] == "shunter-{}-{name}-{version}.eb".format(version, **row["toolchain"])
    named = {each["name"] for each in row["dependencies"] + row["builddependencies"]}
    assert named == {PACKAGES[name][0] for name in looked_for} | {"binutils", "CMake", "Ninja"}


def test_the_spack_package_has_the_version_and_every_library(version, looked_for):
    assert directives("version") == [version]
    named = {spec.partition("@")[0] for spec in directives("depends_on")}
    assert named == {PACKAGES[name][1] for name in looked_for} | {"cxx", "cmake"}


def test_the_spack_package_takes_its_source_from_this_checkout():
    assert PACKAGE.parents[int(re.search(r"parents\[(\d+)\]", PACKAGE.read_text())[1])] == ROOT
