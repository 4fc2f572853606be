# Each target creates the virtual environment that it needs.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install -qq

# Installed only where the environment has no torch of its own. With ROS sourced, it sees the system's.
TORCH ?= torch==2.13.0

ifdef ROS_DISTRO
VENV_FLAGS := --system-site-packages
# ROS, and the system's matplotlib, SciPy and OpenCV, load only with the major version of NumPy that they were built for.
NUMPY = $(shell $(PYTHON) -I -c 'import numpy; print(repr("numpy==%s.*" % numpy.__version__.split(".")[0]))')
ifneq ($(wildcard .venv/lib/python*/site-packages/rclpy),)
$(error .venv has a ROS of its own, which does not mix with $(ROS_DISTRO). Delete .venv, or use a shell without ROS)
endif
endif

.PHONY: setup demo quick test lint hnswlib-wheel torch-and-ros

setup: .venv/.ready

# The demo imports a small part of what it installs. Python compiles that on first use, which saves a minute.
unexport PYTHONDONTWRITEBYTECODE
demo: export PIP_COMPILE = 0
demo: setup
	$(BIN)/dmt-loc demo

# Many tests run several processes at once, and torch's threads are slow on cores that they share.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/python -m pytest -p xdist -n 2 --dist loadgroup --no-loadscope-reorder

test: lint
	$(PYTEST)

quick: lint
	$(PYTEST) $(addprefix test/,sources maps released core features belief handoff laser localization/test_search.py test_package.py)

lint: .venv/.dev
	$(BIN)/python -m ruff check .
	$(BIN)/python -m ruff format --check .
	$(BIN)/python -m mypy

.venv/.ready: setup.py requirements-localize.txt tools/setup_ros.sh
	$(PYTHON) -m venv $(VENV_FLAGS) .venv
	$(MAKE) --no-print-directory --jobs 2 hnswlib-wheel torch-and-ros
	$(PIP) $(NUMPY) --find-links .venv/wheels --editable '.[torch]'
	touch $@

# It comes only as source, and compiles on one core while the other installs. By default it would use every instruction
# of this processor, and crash on another. pip's cache may hold such a wheel.
hnswlib-wheel:
	HNSWLIB_NO_NATIVE=1 $(BIN)/python -m pip wheel -qq --no-cache-dir --no-deps --wheel-dir .venv/wheels hnswlib

torch-and-ros:
	$(BIN)/python -c 'import importlib.util as u; exit(not u.find_spec("torch"))' || $(PIP) $(NUMPY) $(TORCH)
	tools/setup_ros.sh .venv

.venv/.dev: .venv/.ready tools/setup_mambavision.sh
	$(PIP) $(NUMPY) --editable '.[dev,torch]'
	tools/setup_mambavision.sh .venv
	touch $@
