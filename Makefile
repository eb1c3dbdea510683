PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
export PATH := $(CURDIR)/$(BIN):$(PATH)
# Without cached bytecode, each of the many processes that the tests start takes seconds longer.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test test-real smoke chaos chaos-short lint format generate lock bench

install: $(INSTALLED)

$(INSTALLED): requirements.lock pyproject.toml
	@echo "Installing corral and its development tools into .venv"
	@test -x $(BIN)/uv || { $(PYTHON) -m venv .venv && $(BIN)/pip install --quiet -c requirements.lock uv; }
	@$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python -r requirements.lock
	@$(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps --no-build-isolation -e .
	@touch $@

demo: install
	@$(BIN)/python -m scripts.demo

test: install
	$(BIN)/pytest -q -n 2

test-real: install
	$(BIN)/pytest -q -rs -m real

smoke: install
	@test -n "$(SMOKE_MODEL)" || { echo "Name a chat model of the Ollama at OLLAMA_HOST: make smoke SMOKE_MODEL=..."; exit 2; }
	SMOKE_MODEL="$(SMOKE_MODEL)" $(BIN)/pytest -q -m smoke

chaos: install
	$(BIN)/python -m scripts.chaos $(ARGS)

chaos-short: install
	$(BIN)/python -m scripts.chaos --runs 40 --faults 19
	$(BIN)/python -m scripts.chaos --runs 20 --faults 6 --sqlite

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	"$$($(BIN)/python -m scripts.parts.programs buf)" lint protos
	$(BIN)/python scripts/stubs.py --check

format: install
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

generate: install
	$(BIN)/python scripts/stubs.py
	$(BIN)/corral config schema > deploy/corral.schema.json

lock:
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		pyproject.toml --group dev -o requirements.lock

# Each scripts/bench/NAME/ is a benchmark: `make bench-NAME` runs one.
bench: bench-gateway bench-batches bench-knowledge bench-runs

bench-%: install
	$(BIN)/python -m scripts.bench.$* $(ARGS)
