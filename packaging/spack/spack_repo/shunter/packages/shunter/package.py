from pathlib import Path

from spack.package import conflicts, depends_on, license, requires, version
from spack_repo.builtin.build_systems.cmake import CMakePackage


class Shunter(CMakePackage):
    """Takes a distributed GPU training job from one file to a verdict.

    shunter-bind is linked statically, so the system needs libc.a and libstdc++.a: glibc-static and libstdc++-static
    on Red Hat, glibc-devel-static on SUSE. On Debian they come with the compiler.
    """

    # shunter has no public address. Spack clones the checkout that holds this file, at its current commit.
    git = Path(__file__).resolve().parents[6].as_uri()

    license("Apache-2.0")

    version("0.1.0")

    requires("platform=linux")
    conflicts("%gcc@:10", msg="shunter needs std::from_chars for floating point, which came with GCC 11")

    depends_on("cxx", type="build")
    depends_on("cmake@3.22:", type="build")
    depends_on("pkgconfig", type="build")

    # Only the headers of these are used.
    depends_on("cli11@2.1:", type="build")
    depends_on("fmt@9:", type="build")
    depends_on("nlohmann-json@3.11:", type="build")
    depends_on("tl-expected@1:", type="build")
    depends_on("tomlplusplus@3.3:", type="build")

    depends_on("expat")
    depends_on("hwloc@2:")
    depends_on("lua@5.4")
    depends_on("re2")
    depends_on("sqlite")
    depends_on("yaml-cpp@0.7:")

    sanity_check_is_file = ("bin/shunter", "bin/shunter-bind", "lib/libnccl-tuner-shunter.so")
