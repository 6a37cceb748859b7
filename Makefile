PYTHON ?= python3
VENV ?= .venv

.PHONY: demo test lint benchmark

demo: $(VENV)/.service
	$(VENV)/bin/sidelight demo

test: $(VENV)/.development
	$(VENV)/bin/pytest -n 2 --dist loadfile

lint: $(VENV)/.development
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

benchmark: $(VENV)/.development
	$(VENV)/bin/python -m benchmarks

$(VENV)/bin/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.service: pyproject.toml constraints.txt | $(VENV)/bin/python
	$(VENV)/bin/pip install --quiet -c constraints.txt -e .
	touch $@

$(VENV)/.development: pyproject.toml constraints.txt | $(VENV)/bin/python
	$(VENV)/bin/pip install --quiet -c constraints.txt -e ".[train,dev]"
	touch $@ $(VENV)/.service
