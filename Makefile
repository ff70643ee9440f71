PYTHON ?= python3
BIN := .venv/bin
# TensorRT is several gigabytes, so only a machine with a GPU gets it.
EXTRAS := teach,sim,dev$(shell nvidia-smi -L >/dev/null 2>&1 && echo ,tensorrt)

.PHONY: install demo test lint accept bench

install: .venv/installed

.venv/installed: pyproject.toml setup.py CMakeLists.txt $(wildcard csrc/* csrc/sparse/*)
	PYTHON=$(PYTHON) sh scripts/system-packages.sh
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --editable ".[$(EXTRAS)]"
	touch $@

demo: install
	$(BIN)/ocr-rt demo
	@echo "For that command, first run: source $(BIN)/activate"

test: install
	$(BIN)/pytest

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

bench: install
	$(BIN)/pytest bench/kernels.py --benchmark-columns=median,iqr --benchmark-sort=name

accept: install
	$(BIN)/python -m bench.accept $(if $(CLIP),--clip "$(CLIP)") $(if $(OTHER),--other "$(OTHER)")
