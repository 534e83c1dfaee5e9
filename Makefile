PYTHON ?= python3
# With ROS sourced, the environment must see the distribution's packages and keep its NumPy, which cv_bridge needs.
ifdef AMENT_PREFIX_PATH
VENV_FLAGS := --system-site-packages
KEEP := $(shell $(PYTHON) -c "import numpy; print('\"numpy<2\" \"opencv-python-headless<4.12\"' * (numpy.__version__ < '2'))")
endif

.PHONY: install demo test lint format docs

install: .venv/installed

.venv/installed: setup.cfg
	$(PYTHON) -m venv $(VENV_FLAGS) .venv
	.venv/bin/pip install -e . $(KEEP)
	touch .venv/COLCON_IGNORE $@

.venv/test-tools: .venv/installed
	.venv/bin/pip install -e '.[test]' $(KEEP)
	touch $@

demo: .venv/installed
	.venv/bin/nopa demo

# One worker for each core, each taking whole files in the order of test/conftest.py. ARGS=-n0 uses none.
WORKERS := -n auto --maxprocesses 8 --dist loadfile --no-loadscope-reorder
test: .venv/test-tools
	.venv/bin/python scripts/with_ros.py python -m pytest $(WORKERS) $(ARGS)

lint: .venv/test-tools
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

format: .venv/test-tools
	.venv/bin/ruff check --fix .
	.venv/bin/ruff format .

# The files that are generated from config.py; a test checks that they are current.
docs: .venv/installed
	.venv/bin/nopa settings > config/nopa.yaml
	.venv/bin/nopa settings --markdown > docs/settings.md
