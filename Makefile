PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip --quiet --disable-pip-version-check

.PHONY: run test bench install install-gpu

run: $(VENV)/.installed
	$(BIN)/python -m survproto +experiment=pclsurv dataset=simulated

test: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/pytest -q -n auto --maxprocesses 4

bench: $(VENV)/.installed
	$(BIN)/python experiments/bench.py

install: $(VENV)/.installed

# The two FAISS builds write the same files, so one must go before the other comes.
install-gpu: $(VENV)/.installed
	$(PIP) uninstall --yes faiss-cpu faiss-gpu
	$(PIP) install faiss-gpu

# Without an NVIDIA driver, a CPU torch saves several GB: from a configured wheelhouse, else from
# PyTorch's CPU index, else it comes with the project.
$(VENV)/.torch:
	$(PYTHON) -m venv $(VENV)
	command -v nvidia-smi >/dev/null && nvidia-smi >/dev/null 2>&1 \
	  || $(PIP) install --no-index --no-deps 'torch>=2.11' 2>/dev/null \
	  || $(PIP) install --retries 1 --index-url https://download.pytorch.org/whl/cpu torch \
	  || true
	touch $@

$(VENV)/.installed: pyproject.toml $(VENV)/.torch
	$(PIP) install --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml $(VENV)/.torch
	$(PIP) install --editable '.[dev]'
	touch $@ $(VENV)/.installed
