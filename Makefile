PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: setup run dev test test-long lint bench schemas

setup: $(READY)

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "nyc_flows needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	@echo "Installing the pinned packages. The first time, this takes a few minutes."
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[test]'
	$(BIN)/python -m compileall -q nyc_flows
	@touch $@

run: $(READY)
	@$(BIN)/nyc-flows run
	@echo "In this checkout: make dev"

dev: $(READY)
	$(BIN)/nyc-flows dev

test: $(READY)
	$(BIN)/pytest -n 2 --dist loadgroup

# The property tests, on SEEDS flows and thirty times as many queries, and all of TPC-DS.
SEEDS ?= 200
test-long: $(READY)
	NYC_FLOWS_TEST_SEEDS=$(SEEDS) $(BIN)/pytest -n 2 nyc_flows_tests/promise nyc_flows_tests/planner \
		nyc_flows_tests/incremental
	NYC_FLOWS_TEST_TPCDS=1 $(BIN)/pytest nyc_flows_tests/tpc

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: $(READY)
	$(BIN)/python -m benchmarks $(ARGS)

schemas: $(READY)
	$(BIN)/python -m nyc_flows.spec.json_schema docs/schemas
