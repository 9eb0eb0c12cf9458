PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python
PIN := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate pyproject.toml

.PHONY: demo serve test lint bench pins

demo: .venv/runtime
	$(BIN)/mapledger demo

serve: .venv/runtime
	$(BIN)/mapledger serve

test: .venv/dev
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/dev
	$(BIN)/python -m benchmarks.speed $(ARGS)

pins: | $(BIN)/uv
	$(PIN) --extra dev --output-file requirements-dev.txt $(ARGS)
	$(PIN) --constraints requirements-dev.txt > requirements.txt

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $$(grep '^uv==' requirements-dev.txt)

.venv/runtime: pyproject.toml requirements.txt | $(BIN)/uv
	$(INSTALL) -r requirements.txt -e .
	$(BIN)/python -m compileall -q services api worker migrations
	touch $@

.venv/dev: .venv/runtime requirements-dev.txt
	$(INSTALL) -r requirements-dev.txt
	touch $@
