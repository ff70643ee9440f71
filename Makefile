# The Python of .python-version where it is installed; a Jetson has only its system's.
PYTHON ?= $(or $(shell command -v python$(file <.python-version)),python3)
BIN := .venv/bin
# TensorRT is several gigabytes, so only a machine with a GPU gets it.
EXTRAS := teach,sim,gym,franka,realsense,spacemouse,ray,view,dev$(shell nvidia-smi -L >/dev/null 2>&1 && echo ,tensorrt)
# uv unpacks on every core. It does not read pip's settings: for those, give INSTALLER="pip install".
INSTALLER ?= uv pip install --python $(BIN)/python
# Containers often set this. Packages are installed without bytecode, so each command would compile torch anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test lint accept bench gpu-check

install: .venv/installed

.venv/installed: pyproject.toml setup.py CMakeLists.txt $(wildcard csrc/* csrc/sparse/*)
	PYTHON=$(PYTHON) sh scripts/system-packages.sh
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --upgrade pip uv
	$(BIN)/$(INSTALLER) --editable ".[$(EXTRAS)]"
	$(BIN)/$(INSTALLER) --no-deps 'metaworld==3.1.2; python_version >= "3.11"'
	touch $@

demo: install
	$(BIN)/ocr-rt demo
	@echo "For that command, first run: source $(BIN)/activate"

test: install
	$(BIN)/pytest --numprocesses=2 --dist=worksteal

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --num-workers auto

bench: install
	$(BIN)/pytest bench/kernels.py --benchmark-columns=median,iqr --benchmark-sort=name

# It installs nothing, so that it runs offline; with no .venv it takes the Python that has ocr-rt.
gpu-check:
	$(firstword $(wildcard $(BIN)/python) $(PYTHON)) -m bench.gpu

accept: install
	$(BIN)/python -m bench.accept $(if $(CLIP),--clip "$(CLIP)") $(if $(OTHER),--other "$(OTHER)") $(if $(PUSHT),--pusht "$(PUSHT)")
