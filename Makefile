# The front door. Each target installs what it needs first; see docs/development.md.
CMAKE_ARGS ?=
PYTEST = /usr/bin/python3 -m pytest

.PHONY: build demo test test-full test-sanitize lint format bench clean

build:
	@scripts/setup build
	cmake --preset release $(CMAKE_ARGS)
	cmake --build --preset release --target programs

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
	rm -rf build build-sanitize
