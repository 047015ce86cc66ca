PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: train test lint docs test-slurm gpu benchmark

train: .venv/installed
	$(BIN)/python train.py $(ARGS)

test: lint docs
	$(BIN)/pytest --quiet --numprocesses auto --maxprocesses 4 --dist worksteal $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

docs: .venv/installed-dev
	$(BIN)/mkdocs build --quiet

test-slurm: .venv/installed-dev
	unshare --net bash tests/sweeps/with_slurm.sh $(BIN)/pytest -m slurm

gpu: .venv/installed-dev .venv-peers/installed
	$(BIN)/pytest -m gpu
	$(BIN)/python benchmarks/speed.py --device cuda $(ARGS)

benchmark: .venv/installed-dev .venv-peers/installed
	$(BIN)/python benchmarks/speed.py $(ARGS)

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable '.[dev]'
	touch .venv/installed $@

# CleanRL's own requirements are years older than the rest, so it comes without them.
.venv-peers/installed: benchmarks/peers/requirements.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --requirement $<
	.venv-peers/bin/pip install --quiet --no-deps --ignore-requires-python cleanrl==1.2.0
	touch $@
