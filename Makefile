PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
VERSION := $(shell sed -n 's/^__version__ = "\(.*\)"/\1/p' services/corral/__init__.py)
IMAGE ?= corral
program = "$$($(BIN)/python -m scripts.parts.programs $(1))"
export PATH := $(CURDIR)/$(BIN):$(PATH)
# Without cached bytecode, each of the many processes that the tests start takes seconds longer.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test test-real smoke chaos chaos-short lint format generate baselines lock bench \
	dist image image-check check-tag publish publish-image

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
	$(BIN)/pytest -q -n 3 --dist worksteal

test-real: install
	$(BIN)/pytest -q -rs -m real

smoke: install
	@test -n "$(SMOKE_MODEL)" || { echo "Name a chat model of the Ollama at OLLAMA_HOST: make smoke SMOKE_MODEL=..."; exit 2; }
	SMOKE_MODEL="$(SMOKE_MODEL)" $(BIN)/pytest -q -m smoke

chaos: install
	$(BIN)/python -m scripts.chaos $(ARGS)
	$(BIN)/python -m scripts.chaos.neighbour
	$(BIN)/python -m scripts.chaos.neighbour --sqlite

chaos-short: install
	$(BIN)/python -m scripts.chaos --runs 40 --faults 21
	$(BIN)/python -m scripts.chaos --runs 20 --faults 6 --sqlite
	$(BIN)/python -m scripts.chaos.neighbour --seconds 30 --sqlite

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python scripts/stubs.py --check
	$(BIN)/python -m scripts.references --check
	$(call program,buf) lint protos
	$(call program,buf) breaking protos --against contracts/protos.binpb
	$(BIN)/python -m scripts.openapi --check
	$(BIN)/python -m scripts.surface --check
	$(call program,helm) lint --strict --quiet helm/corral
	$(call program,docker-compose) --profile '*' config --quiet
	$(BIN)/check-jsonschema --quiet --builtin-schema vendor.gitlab-ci .gitlab-ci.yml

format: install
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

generate: install
	$(BIN)/python scripts/stubs.py
	$(BIN)/python -m scripts.references

# Only for a release: from then on, `make lint` refuses any change that would break a client of these.
baselines: install
	$(call program,buf) build protos --exclude-source-info -o contracts/protos.binpb
	$(BIN)/python -m scripts.openapi
	$(BIN)/python -m scripts.surface

lock:
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		pyproject.toml --group dev -o requirements.lock

# Each scripts/bench/NAME/ is a benchmark: `make bench-NAME` runs one.
bench: bench-gateway bench-replicas bench-batches bench-knowledge bench-runs bench-calls

bench-%: install
	$(BIN)/python -m scripts.bench.$* $(ARGS)

dist: install
	rm -rf dist
	$(BIN)/uv build --quiet --build-constraints requirements.lock --out-dir dist
	cp -R helm/corral dist/chart
	sed 's|^  repository: .*|  repository: $(IMAGE)|' helm/corral/values.yaml > dist/chart/values.yaml
	$(call program,helm) package dist/chart --destination dist
	rm -r dist/chart

image:
	docker build --file deploy/Dockerfile --build-arg VERSION=$(VERSION) --tag $(IMAGE):$(VERSION) .

# Builds the image with no Docker engine, on a base from debootstrap, and completes a run in it. Needs root.
image-check: install
	$(BIN)/python -m scripts.image $(ARGS)

check-tag:
	@test "$(TAG)" = "v$(VERSION)" || { echo "The tag '$(TAG)' is not v$(VERSION), the package's version."; exit 1; }

publish-image: check-tag image
	docker push $(IMAGE):$(VERSION)

# uv reads UV_PUBLISH_URL and its credentials from the environment.
publish: check-tag dist
	$(BIN)/uv publish dist/*.whl dist/*.tar.gz
	$(call program,helm) push dist/corral-$(VERSION).tgz oci://$(IMAGE)/charts
