"""Writes small easyconfig trees."""

import json
from pathlib import Path

from harness import shunter

SYSTEM = {"name": "system", "version": "system"}


def write(tree, file, text):
    path = Path(tree) / file
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def add(tree, name, version, toolchain="", suffix="", run="", build="", rest=""):
    """A file in EasyBuild's usual place. `toolchain` is NAME/VERSION; `run` and `build` are the insides of lists."""
    spec = dict(zip(SYSTEM, toolchain.split("/"), strict=True)) if toolchain else "SYSTEM"
    file = f"{name}-{version}{'-' if toolchain else ''}{toolchain.replace('/', '-')}{suffix}.eb"
    return write(
        tree,
        f"{name[0].lower()}/{name}/{file}",
        f"name = {name!r}\nversion = {version!r}\nversionsuffix = {suffix!r}\ntoolchain = {spec}\n"
        f"builddependencies = [{build}]\ndependencies = [{run}]\n{rest}\n",
    )


def add_foss(tree, generation, gcc):
    add(tree, "GCCcore", gcc)
    add(tree, "GCC", gcc, run="('GCCcore', version)")
    add(tree, "MPI", "4", f"GCC/{gcc}")
    for name in ("gompi", "foss"):
        add(tree, name, generation, run=f"('GCC', {gcc!r}), ('MPI', '4', '', ('GCC', {gcc!r}))")


def listing(*trees, options=(), env=None):
    """The lines of `stack list --json` by file name, and its warnings."""
    done = shunter("stack", "list", *(word for tree in trees for word in ("--tree", tree)), "--json", *options, env=env)
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    return {Path(row["file"]).name: row for row in rows}, done.stderr


def resolved(row, key="dependencies"):
    return [each["file"] and Path(each["file"]).name for each in row[key]]
