# The front door. Each target installs what it needs first; see docs/development.md.
CMAKE_ARGS ?=
PYTEST = /usr/bin/python3 -m pytest

.PHONY: build build-aarch64 build-x86_64 package demo test test-full test-sanitize test-fuzz test-aarch64 test-package \
	lint format bench clean

build:
	@scripts/setup build
	cmake --preset release $(CMAKE_ARGS)
	cmake --build --preset release --target programs

# The wrapper and the plugin for nodes of another architecture, where shunter and its installation look for them.
CROSS_CXX ?= $*-linux-gnu-g++
build-aarch64 build-x86_64: build-%:
	@command -v $(CROSS_CXX) >/dev/null || scripts/setup build $*
	CXXFLAGS= LDFLAGS= cmake -S . -B $@ -G Ninja -DSHUNTER_NODE_ONLY=ON -DCMAKE_SYSTEM_NAME=Linux \
	  -DCMAKE_SYSTEM_PROCESSOR=$* -DCMAKE_CXX_COMPILER=$(CROSS_CXX) $(filter -DSHUNTER_%,$(CMAKE_ARGS))
	cmake --build $@
	cmake --install $@ --prefix "$(CURDIR)/build/libexec/shunter/$*"

package: build
	@scripts/setup package
	scripts/package

demo: build
	build/bin/shunter topo
	@echo
	build/bin/shunter run examples/probe/job.toml

test:
	@scripts/setup build test torch
	cmake --preset release -DSHUNTER_TESTS=ON $(CMAKE_ARGS)
	cmake --build --preset release
	ctest --test-dir build --output-on-failure
	scripts/with-torch $(PYTEST) tests/e2e tests/conformance

test-full: build
	@scripts/setup test torch full apptainer horovod easybuild reframe
	scripts/with-torch tests/support/with-slurm $(PYTEST) tests/full

test-sanitize:
	@scripts/setup build test
	cmake --preset sanitize $(CMAKE_ARGS)
	cmake --build --preset sanitize
	ctest --test-dir build-sanitize --output-on-failure
	SHUNTER_BUILD=build-sanitize $(PYTEST) tests/e2e -m 'not torch and not release'

test-fuzz: build
	@scripts/setup test fuzz
	cmake --preset fuzz $(CMAKE_ARGS)
	cmake --build --preset fuzz
	$(PYTEST) tests/fuzz

test-aarch64: build
	@scripts/setup test emulator
	$(MAKE) build-aarch64 CMAKE_ARGS="$(CMAKE_ARGS) -DSHUNTER_TESTS=ON"
	$(PYTEST) tests/aarch64
	tests/support/with-emulator $(PYTEST) -m 'not release and not native' \
	  $(patsubst %,tests/e2e/test_%.py,wrapper devices gpurun tuner_plugin)

test-package:
	@scripts/setup test torch modules
	scripts/with-torch $(PYTEST) tests/package

lint:
	@scripts/setup build test lint
	cmake --preset release -DSHUNTER_TESTS=ON $(CMAKE_ARGS)
	scripts/lint

format:
	@scripts/setup lint
	scripts/lint --fix

bench: build
	@scripts/setup test bench reframe easybuild
	PYTHONPATH=tests/support /usr/bin/python3 bench/run.py $(BENCH)

clean:
	rm -rf build build-sanitize build-fuzz build-aarch64 build-x86_64
