PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt
SUPPORTED := import sys; print((3, 11) <= sys.version_info[:2] < (3, 14) or "")

supported = $(shell $(1) -c '$(SUPPORTED)' 2>/dev/null)
check-python = $(if $(call supported,$(PYTHON)),,$(error distq needs Python 3.11 to 3.13, which $(PYTHON) is not. \
	Name one, as in: make $(MAKECMDGOALS) PYTHON=python3.12))
# A .venv that works is kept, and one that another Python made is replaced.
create-venv = $(if $(and $(wildcard $(BIN)/pip),$(call supported,$(BIN)/python)),,\
	$(check-python)$(PYTHON) -m venv $(if $(call supported,$(BIN)/python),,--clear) .venv)

.PHONY: train test test-fast lint docs test-slurm gpu benchmark

train: .venv/installed
	$(BIN)/python train.py $(ARGS)

test: lint docs
	$(BIN)/pytest --quiet --numprocesses auto --maxprocesses 4 --dist worksteal $(ARGS)

test-fast: .venv/installed-dev
	$(BIN)/pytest --quiet --no-training $(addprefix tests/,maths heads networks replay targets policies algorithms) $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

docs: .venv/installed-dev
	$(BIN)/mkdocs build --quiet

test-slurm: .venv/installed-dev
	unshare --net bash tests/launch/sweeps/with_slurm.sh $(BIN)/pytest -m slurm

gpu: .venv/installed-dev .venv-peers/installed
	$(BIN)/pytest -m gpu
	$(BIN)/python benchmarks/speed.py --device cuda $(ARGS)

benchmark: .venv/installed-dev .venv-peers/installed
	$(BIN)/python benchmarks/speed.py $(ARGS)

.venv/installed: pyproject.toml constraints.txt
	$(create-venv)
	$(INSTALL) --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt
	$(create-venv)
	$(INSTALL) --editable '.[dev]'
	touch .venv/installed $@

# CleanRL's own requirements are years older than the rest, so it comes without them.
.venv-peers/installed: benchmarks/peers/requirements.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --requirement $<
	.venv-peers/bin/pip install --quiet --no-deps --ignore-requires-python cleanrl==1.2.0
	touch $@
