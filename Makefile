PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint bench screenshots secret-rules

run: .venv/installed
	@$(BIN)/codexdash $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest -n 2 $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-dev
	$(BIN)/python -m tests.bench $(ARGS)

screenshots: .venv/installed-dev
	$(BIN)/python -m tests.screenshots $(ARGS)

secret-rules: .venv/installed-dev
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --upgrade -e '.[rules]'
	$(BIN)/python -m tests.redaction.import_rules

# Checked before anything is installed, because pip would blame a dependency, and the unusable .venv would stay.
CHECK_PYTHON = -c 'import sys; sys.exit(sys.version_info < (3, 11) and "codexdash needs Python 3.11 or later, and %s is %d.%d. Delete any .venv, then try: make run PYTHON=python3.12" % (sys.executable, *sys.version_info[:2]))'

$(BIN)/python:
	@$(PYTHON) $(CHECK_PYTHON)
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	@$(BIN)/python $(CHECK_PYTHON)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -e .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	@$(BIN)/python $(CHECK_PYTHON)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -e '.[dev]'
	@touch $@ .venv/installed
