PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: run test test-browser test-ray lint check-deploy

run: $(VENV)/.has-sklearn $(VENV)/.has-chem
	$(BIN)/bitnear serve --demo

test: $(VENV)/.has-test
	$(BIN)/pytest

test-browser: $(VENV)/.has-browser
	$(BIN)/pytest tests/browser

test-ray: $(VENV)/.has-test $(VENV)/.has-ray
	tests/sharding/isolated.sh $(BIN)/pytest tests/sharding

lint: $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

check-deploy: $(VENV)/.has-lint
	$(BIN)/check-jsonschema --builtin-schema vendor.compose-spec deploy/compose.yaml
	$(BIN)/kubernetes-validate --strict deploy/kubernetes/*.yaml deploy/ray/statefulset-patch.yaml
	$(BIN)/python deploy/ray/check.py

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

# One stamp per extra, so that each target installs only what it needs.
$(VENV)/.has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$*]"
	@touch $@
