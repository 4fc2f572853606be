# Each target creates the virtual environment that it needs.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet

# Installed only where the environment has no torch of its own. With ROS sourced, it sees the system's.
TORCH ?= torch==2.13.0
VENV_FLAGS := $(if $(ROS_DISTRO),--system-site-packages)

.PHONY: setup demo test lint

setup: .venv/.ready

demo: setup
	$(BIN)/dmt-loc demo

# Many tests run several processes at once, and torch's threads are slow on cores that they share.
test: lint
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/.ready: setup.py tools/setup_ros.sh
	$(PYTHON) -m venv $(VENV_FLAGS) .venv
	$(BIN)/python -c 'import torch' 2>/dev/null || $(PIP) $(TORCH)
	$(PIP) --editable .
	tools/setup_ros.sh .venv
	touch $@

.venv/.dev: .venv/.ready tools/setup_mambavision.sh
	$(PIP) --editable '.[dev]'
	tools/setup_mambavision.sh .venv
	touch $@
