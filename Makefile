PYTHON ?= python3
BIN := .venv/bin
# Modules are compiled on first use, which is quicker than compiling all of torch at install.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test browser

demo: .venv/installed
	$(BIN)/fewlabel demo

test: .venv/installed-for-tests browser
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

browser:
	@command -v chromium || command -v chromium-browser || command -v google-chrome \
	|| { [ "$$(id -u)" = 0 ] && apt-get update -qq && apt-get install -qqy --no-install-recommends chromium; } \
	|| { echo "The tests need Chromium or Chrome on the PATH: sudo apt-get install chromium"; exit 1; }

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --no-compile --editable .
	touch $@

.venv/installed-for-tests: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --no-compile --editable ".[dev,ray,torch]"
	touch $@
