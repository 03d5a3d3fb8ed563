# Each target does its own set-up in .venv and .tools, without root. It needs Python 3.11+ and Rust.

PYTHON ?= $(shell for python in python3 python3.14 python3.13 python3.12 python3.11 python; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null \
	&& echo $$python && break; done)

BIN := .venv/bin
EXTENSION := python/ebbtide/_core.abi3.so
# Folders are listed too, so that removing a file also rebuilds.
SOURCES := Cargo.toml Cargo.lock $(shell find $(wildcard rust lua) \( -name target -o -name fuzz \) -prune -o -print)
LUACHECK := $(if $(shell command -v luacheck),luacheck,.tools/luacheck/luacheck)

export VIRTUAL_ENV := $(CURDIR)/.venv
export PATH := $(VIRTUAL_ENV)/bin:$(PATH)
export PIP_DISABLE_PIP_VERSION_CHECK := 1

.PHONY: demo test lint docs bench train train-statements asv asv-site build clean trust faults inputs fuzz check-install check-oldest hosts soak
.NOTPARALLEL:

demo: build
	@server="$${EBBTIDE_SERVER_BINARY:-$$($(BIN)/python -c \
		'from tests.servers import redis_binary; print(redis_binary())')}" \
		&& EBBTIDE_SERVER_BINARY="$$server" $(BIN)/ebbtide demo

test: build .venv/.test
	$(BIN)/pytest --numprocesses=auto --dist=loadfile $(PYTEST_ARGS)
	cargo test --package ebbtide-core

lint: build .venv/.test $(filter .tools/%,$(LUACHECK))
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict python
	$(BIN)/lint-imports --no-logo
	cargo fmt --all --check
	cargo clippy --workspace --all-targets -- -D warnings
	$(LUACHECK) --quiet lua

docs: .venv/.docs
	$(BIN)/mkdocs build --strict

# Everything that docs/reliability.md promises, in its long form.
trust: faults inputs check-install check-oldest
	for server in redis valkey cluster; do EBBTIDE_TEST_SERVER=$$server $(MAKE) test || exit; done
	.ci/check-install $(BIN)/python git
	$(MAKE) fuzz

faults: build .venv/.test
	EBBTIDE_TEST_FAULT_ROUNDS=10 $(BIN)/pytest tests/faults/test_fault_run.py

inputs: build .venv/.test
	EBBTIDE_TEST_ROUNDS=20 $(BIN)/pytest tests/inputs tests/transfer
	EBBTIDE_TEST_ROUNDS=20 $(BIN)/pytest tests/service -k openapi
	$(BIN)/python -m benches.growth
	$(BIN)/python -m benches.script_times
	$(BIN)/python -m benches.secret_speed

fuzz: build .venv/.test
	$(BIN)/python -m tests.inputs.fuzz

check-install: build
	.ci/check-install $(BIN)/python sdist

# With the oldest redis-py and hiredis that pyproject.toml allows.
check-oldest: build .venv/.test
	rm -rf .tools/oldest
	$(BIN)/python -m pip install --quiet --no-deps --target .tools/oldest \
		$$(sed -nE 's/^ *"((hi)?redis)[^>]*>=([0-9.]+).*/\1==\3/p' pyproject.toml)
	PYTHONPATH=$(CURDIR)/.tools/oldest $(BIN)/pytest tests/store/test_transport*.py \
		tests/store/test_pipeline.py tests/store/test_store.py $(PYTEST_ARGS)

# The real Claude Code and Codex, on Linux, where they can reach nothing and inherit no login.
# The server is found first, since that may need the network.
hosts: build .venv/.test .tools/hosts/.installed
	server="$$($(BIN)/python -c 'from tests.servers import redis_binary; print(redis_binary())')" \
		&& env -i USER="$$(id -un)" PATH="$${server%/*}:/usr/bin:/bin:/usr/sbin:/sbin" \
		EBBTIDE_TEST_HOSTS=.tools/hosts unshare --net --map-root-user \
		sh -c 'ip link set lo up && exec "$$@"' sh $(BIN)/pytest tests/hosts $(PYTEST_ARGS)

# To use an installed wheel: make soak SOAK_ARGS="--ebbtide PATH"
soak: build .venv/.test
	$(BIN)/python -m benches.service_soak $(SOAK_ARGS)

bench: build .venv/.bench
	$(BIN)/pytest benches $(PYTEST_ARGS)

# Each part is read by the next through the extension. SETS names the public conversation sets.
train: build .venv/.test .venv/.train
	$(BIN)/python -m training words
	$(BIN)/python -m training wording
	$(BIN)/python -m training statements
	$(MAKE) build
	$(BIN)/python -m training ranking $(SETS)

train-statements: build .venv/.test .venv/.train
	$(BIN)/python -m training statements
	$(MAKE) build

# Measures the last commit, and keeps the results under MACHINE, or a name made from the hardware.
asv: .venv/.asv
	machine="$$($(BIN)/python -m benches.describe_machine $(if $(MACHINE),'$(MACHINE)'))" \
		&& cd benches && asv run --show-stderr --machine "$$machine" 'HEAD^!' $(ASV_ARGS)

asv-site: build .venv/.asv
	cd benches && asv publish
	$(BIN)/python -m benches.plot_crossover

build: .venv/.built

clean:
	rm -rf .venv .tools site target $(EXTENSION)

.venv/.created:
	$(if $(PYTHON),,$(error Python 3.11 or later was not found: set PYTHON to its path))
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet 'pip>=25.1' 'maturin>=1.9.4,<2'
	@touch $@

.venv/.test .venv/.docs .venv/.bench .venv/.train .venv/.asv: .venv/.%: pyproject.toml .venv/.created
	$(BIN)/python -m pip install --quiet --group $*
	@touch $@

# maturin refuses to choose between a conda environment and ours.
.venv/.built: pyproject.toml .venv/.created $(SOURCES) $(EXTENSION)
	unset CONDA_PREFIX; $(BIN)/maturin develop --release --extras server,embed
	@touch $@

# Named so that a missing extension, or one built by hand, is built again.
$(EXTENSION):

.tools/luacheck/luacheck:
	sh .ci/get-luacheck $(@D)

# Only the programs inside these packages are used, so their dependencies are not needed.
.tools/hosts/.installed: tests/hosts/requirements.txt .venv/.created
	rm -rf $(@D)
	$(BIN)/python -m pip install --quiet --no-deps --target $(@D) --requirement $<
	@touch $@
