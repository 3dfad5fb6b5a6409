PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: setup test lint demo conformance soak bench bench-short bench-delegate bench-checks quality microbench
.PHONY: bench-gangs screenshot protos lock

# Leaves the command at .venv/bin/eqclass.
setup: $(INSTALLED)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(None if sys.version_info >= (3, 11) else "eqclass needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

$(INSTALLED): pyproject.toml requirements.lock | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint requirements.lock --editable '.[dev]'
	@touch $@

# The first run of test, demo or conformance fetches the Kubernetes control plane into .tools/.
test: setup
	$(BIN)/pytest --numprocesses 3 --dist loadfile

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: setup
	$(BIN)/python -m examples.demo

conformance: setup
	$(BIN)/python -m tests.conformance --kubernetes 1.34.3 --pods 2500 --volume-pods 300 --scored-pods 1000 --profile-pods 400
	$(BIN)/python -m tests.conformance --kubernetes 1.33.4 --pods 500 --volume-pods 100 --scored-pods 300

soak: setup
	$(BIN)/python -m tests.soak $(SOAK_FLAGS)

# Results go to .benchmarks/. `python -m bench.cluster --help` lists the BENCH_FLAGS.
bench: setup
	$(BIN)/python -m bench.cluster $(BENCH_FLAGS)

bench-short: setup
	rm -f .benchmarks/short.json
	$(BIN)/python -m bench.cluster --setups limit place --workloads anti-affinity mix \
		--out .benchmarks/short.json $(BENCH_FLAGS)

bench-delegate: setup
	$(BIN)/python -m bench.delegate $(BENCH_FLAGS)

bench-gangs: setup
	$(BIN)/python -m bench.gang_stream $(BENCH_FLAGS)

bench-checks: setup
	$(BIN)/python -m bench.checks

quality: setup
	$(BIN)/python -m bench.quality $(BENCH_FLAGS)

microbench: setup
	$(BIN)/pytest bench

screenshot: setup
	$(BIN)/python -m tests.page.screenshot

protos: setup
	$(BIN)/python protos/generate.py

# Keeps the current pins where it can; `make lock LOCK_FLAGS=--upgrade` moves them all.
lock: | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip compile pyproject.toml --quiet --extra dev --universal --python-version 3.11 \
		--custom-compile-command 'make lock' --output-file requirements.lock $(LOCK_FLAGS)
