"""As a user without root gets shunter: a clone, the conda environment, the tarball and its module file."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness import ROOT, call, need

NOBODY = 65534
# The build is only to work here, and without optimisation it takes half the time.
QUICK = "CMAKE_ARGS=-DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG=-O0"
GLIBC = ("libc.so.6", "libm.so.6", "libdl.so.2", "librt.so.1", "libpthread.so.0")


def without_root(home, *command, cwd):
    """With the caller's proxies and certificates, but none of its settings for a build."""
    env = {name: value for name, value in os.environ.items() if not re.match("MAKE|MFLAGS|CMAKE|XDG|SHUNTER", name)}
    env |= {"HOME": str(home), "MAMBA_ROOT_PREFIX": str(home / "mamba"), "CONDA_PKGS_DIRS": str(home / "packages")}
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, check=False, **user)
    assert done.returncode == 0, done.stdout[-5000:] + done.stderr[-5000:]
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """What the build printed and left. The clone and the environment are gone by the time that a test runs."""
    need("micromamba")
    with tempfile.TemporaryDirectory() as folder:  # pytest's own folders are closed to other users
        home = Path(folder)
        clone = home / "shunter"
        call("git", "clone", "--quiet", "--depth=1", ROOT.as_uri(), clone)
        micromamba = shutil.copy(shutil.which("micromamba"), home)
        if os.geteuid() == 0:
            call("chown", "-R", f"{NOBODY}:{NOBODY}", home)
        without_root(home, micromamba, "create", "--yes", "--quiet", "--file", "environment.yml", cwd=clone)
        said = without_root(home, micromamba, "run", "-n", "shunter-build", "make", "demo", "package", QUICK, cwd=clone)
        cache = (clone / "build/CMakeCache.txt").read_text()
        (tarball,) = clone.glob("build/shunter-*.tar.gz")
        unpacked = tmp_path_factory.mktemp("un packed")
        call("tar", "-xf", tarball, "-C", unpacked)
    (tree,) = unpacked.iterdir()
    return SimpleNamespace(said=said, cache=cache, tree=tree)


def test_a_clone_builds_and_runs_its_demo_with_nothing_but_the_environment(built):
    assert "PASS probe" in built.said
    assert re.findall(r"^\w*(?:_DIR|_DIRS|LIBRARY|_lib_\w+|COMPILER):\w+=/(?:usr|lib)/.*", built.cache, re.M) == []


def test_the_tarball_asks_for_no_new_glibc(built):
    assert "runs with glibc 2.17 or newer" in built.said


def test_the_main_job_runs_from_the_tarball(built):
    shunter = built.tree / "bin/shunter"
    call(shunter, "init", "tiny-gpt")
    done = call(shunter, "run", "tiny-gpt/job.toml", timeout=900)
    assert (done.stdout + done.stderr).count("PASS tiny-gpt") == 2


def test_the_tarball_runs_where_there_is_only_glibc(built):
    root = Path("root").resolve()
    shutil.copytree(built.tree, root / "opt", symlinks=True)
    libraries = call("ldd", "/bin/true").stdout
    system = Path(re.search(r"libc\.so\.6 => (\S+)", libraries)[1]).parent
    call("cp", "--parents", "-L", *(system / name for name in GLIBC), re.search(r"/\S*ld-linux\S+", libraries)[0], root)
    for folder in ("proc", "sys", "dev", "tmp"):
        (root / folder).mkdir()

    def inside(*words):
        enter = 'for each in proc sys dev; do mount --rbind "/$each" "$0/$each"; done; exec chroot "$0" "$@"'
        as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
        done = call("unshare", "--mount", *as_root, "sh", "-ec", enter, root, "/opt/bin/shunter", *words)
        return done.stdout + done.stderr

    inside("init", "probe")
    assert "PASS probe" in inside("run", "probe/job.toml")
    assert "pass" in inside("history")
    assert "0-3" in inside("plan", "--ranks", "2", "--topology", "pack:2 numa:1 core:4 pu:1")


def test_the_module_file_finds_its_tree_through_a_link(built):
    need("/usr/share/lmod/lmod/libexec/lmod")
    tree = shutil.copytree(built.tree, Path("tree").resolve(), symlinks=True)  # Lmod fails on a blank in the path
    (module,) = tree.glob("share/modulefiles/shunter/*")
    Path("modules/shunter").mkdir(parents=True)
    Path("modules/shunter", module.name).symlink_to(module)
    for folder in (module.parents[1], Path("modules").resolve()):
        script = '. /usr/share/lmod/lmod/init/bash; module use "$0"; module load shunter; command -v shunter'
        env = {"HOME": Path.cwd(), "MANPATH": "/usr/share/man"}
        done = call("bash", "-c", script + '; echo "$MANPATH"', folder, env=env)
        assert done.stdout.startswith(f"{tree}/bin/shunter\n{tree}/share/man:"), done.stderr
