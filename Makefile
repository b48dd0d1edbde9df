PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmarks

demo: .venv/with-console
	$(BIN)/flowjury detect examples/conn.log.gz

test: .venv/with-test
	$(BIN)/pytest -n 2

lint: .venv/with-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: .venv/with-benchmarks
	$(BIN)/python -m benchmarks

# One stamp per extra, so that the demo does not wait for the test tools.
.venv/with-%: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[$*]'
	$(BIN)/python -m compileall -q src
	touch $@
