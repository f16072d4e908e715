# Everything that builds shunter and its tarball, with no root. See docs/install.md.
name: shunter-build
channels:
  - conda-forge
dependencies:
  - cxx-compiler 1.11.*
  - sysroot_linux-64 2.17.*  # so that the result runs on any glibc from 2.17; sysroot_linux-aarch64 on Arm
  - cmake >=3.22
  - make
  - ninja
  - patchelf
  - pkg-config
  - cli11 2.*
  - cpp-expected 1.*
  - expat 2.*
  - fmt 12.*
  - libhwloc 2.*
  - libsqlite 3.*
  - libxml2-devel  # hwloc.pc names it
  - lua 5.4.*
  - nlohmann_json 3.*
  - re2 2025.*
  - tomlplusplus 3.*
  - yaml-cpp 0.8.*
