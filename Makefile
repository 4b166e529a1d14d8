PYTHON ?= python3
BIN := .venv/bin
export NUMBA_CACHE_DIR ?= $(CURDIR)/.cache/kernels

.PHONY: run test lint bench

run: .venv/installed
	@$(BIN)/kinrank simulate --out results

test: .venv/installed
	$(BIN)/pytest

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/users.py
	$(BIN)/python benchmarks/learn.py

.venv/installed: pyproject.toml constraints.txt
	@echo "Installing into .venv; this takes a minute or two." >&2
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev,serve,postgres,dask]'
	@touch $@
