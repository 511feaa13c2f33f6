PYTHON ?= python3
DATA ?= ../shared/data
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: demo test test-full lint bench weights

demo: .venv/.base
	@$(BIN)/sayso demo

test: .venv/.dev
	$(BIN)/pytest -q -n 2 -m "not slow"

test-full: .venv/.dev
	$(BIN)/pytest -q -n 2

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.learn
	$(BIN)/python benchmarks/quality.py $(DATA)/traces --out runs/quality
	$(BIN)/python benchmarks/speed.py $(DATA)/traces

weights: .venv/.learn
	$(BIN)/python benchmarks/train_scorer.py $(DATA)/traces

.venv/.base: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) -e .
	@touch $@

.venv/.learn: .venv/.base
	$(PIP) -e ".[learn]"
	@touch $@

# Dependency groups need pip 25.1.
.venv/.dev: .venv/.base
	$(PIP) "pip>=25.1"
	$(PIP) -e ".[all]" --group dev
	@touch $@
