PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip --quiet --disable-pip-version-check
# The two FAISS builds write the same files, so one must go before the other comes.
USE_FAISS = $(PIP) uninstall --yes faiss-cpu faiss-gpu && $(PIP) install
# Installing the project brings faiss-cpu back, even where faiss-gpu was chosen.
KEEP_GPU = if [ -e $(VENV)/.gpu ]; then $(USE_FAISS) faiss-gpu; fi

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

install-gpu: $(VENV)/.installed
	$(USE_FAISS) faiss-gpu || { rm -f $(VENV)/.gpu; $(USE_FAISS) faiss-cpu; exit 1; }
	touch $(VENV)/.gpu

# Without an NVIDIA driver, a CPU torch saves several GB. It comes from a configured wheelhouse, or
# else from PyTorch's CPU index, on which an old pip fails.
$(VENV)/.torch:
	$(PYTHON) -m venv $(VENV)
	command -v nvidia-smi >/dev/null && nvidia-smi >/dev/null 2>&1 \
	  || $(PIP) install --no-index --no-deps 'torch>=2.11' 2>/dev/null \
	  || { $(PIP) install --upgrade pip \
	    && $(PIP) install --retries 1 --index-url https://download.pytorch.org/whl/cpu torch; } \
	  || echo "No CPU build of torch was found. On Linux, PyPI's brings several GB of CUDA."
	touch $@

$(VENV)/.installed: pyproject.toml $(VENV)/.torch
	$(PIP) install --editable .
	$(KEEP_GPU)
	touch $@

$(VENV)/.installed-dev: pyproject.toml $(VENV)/.torch
	$(PIP) install --editable '.[dev]'
	$(KEEP_GPU)
	touch $@ $(VENV)/.installed
