PYTHON ?= python3
BIN := .venv/bin
UV := .venv-uv/bin/uv
INSTALL := $(UV) pip install --quiet --compile-bytecode --python $(BIN)/python
PIN := $(UV) pip compile --quiet --universal --no-header --no-annotate pyproject.toml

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

pins: .venv/pyvenv.cfg
	$(PIN) --extra dev --output-file requirements-dev.txt $(ARGS)
	$(PIN) --constraints requirements-dev.txt > requirements.txt

$(UV):
	$(PYTHON) -m venv .venv-uv
	.venv-uv/bin/pip install --quiet $$(grep '^uv==' requirements-dev.txt)

# uv finds the Python that .python-version names, or fetches it.
.venv/pyvenv.cfg: .python-version | $(UV)
	$(UV) venv --quiet --clear .venv

.venv/runtime: pyproject.toml requirements.txt .venv/pyvenv.cfg
	$(INSTALL) -r requirements.txt -e .
	$(BIN)/python -m compileall -q services api worker migrations
	touch $@

.venv/dev: .venv/runtime requirements-dev.txt
	$(INSTALL) -r requirements-dev.txt
	touch $@
