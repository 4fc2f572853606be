# Each target creates the virtual environment that it needs.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet

# Installed only where the environment has no torch of its own. With ROS sourced, it sees the system's.
TORCH ?= torch==2.13.0
VENV_FLAGS := $(if $(ROS_DISTRO),--system-site-packages)

# MambaVision needs torchvision, and so a torch that matches it.
MAMBAVISION_TORCH ?= torch==2.14.1 torchvision==0.29.1

.PHONY: setup demo test lint test-default test-mambavision

setup: .venv/.ready

demo: setup
	$(BIN)/dmt-loc demo

test: lint test-default test-mambavision

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test-default: .venv/.dev
	$(BIN)/python -m pytest

test-mambavision: .venv-mambavision/.ready
	.venv-mambavision/bin/python -m pytest test/networks/test_mambavision.py

.venv/.ready: setup.py tools/setup_ros.sh
	$(PYTHON) -m venv $(VENV_FLAGS) .venv
	$(BIN)/python -c 'import torch' 2>/dev/null || $(PIP) $(TORCH)
	$(PIP) --editable .
	tools/setup_ros.sh .venv
	touch $@

.venv/.dev: .venv/.ready
	$(PIP) --editable '.[dev]'
	touch $@

.venv-mambavision/.ready: setup.py tools/setup_mambavision.sh
	$(PYTHON) -m venv .venv-mambavision
	.venv-mambavision/bin/python -m pip install --quiet --no-compile $(MAMBAVISION_TORCH) pytest pytest-timeout --editable .
	tools/setup_mambavision.sh .venv-mambavision
	touch $@
