PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
COMPILED := $(wildcard mdcp/*.pyx mdcp/*.pxd mdcp/*.h)
BUILT := $(VENV)/.built

.PHONY: demo test lint docs bench installs sanitize clean

demo: $(BUILT)
	$(BIN)/python vignettes/demo.py

test: $(BUILT) $(VENV)/.extra-test
	$(BIN)/python -m pytest -q

lint: $(BUILT) $(VENV)/.extra-test $(VENV)/.extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(abspath $(BIN)):$$PATH" cython-lint mdcp
	$(BIN)/mypy mdcp
	$(BIN)/python -m mypy.stubtest --mypy-config-file pyproject.toml \
		$(patsubst mdcp/%.pyx,mdcp.%,$(wildcard mdcp/*.pyx))
	$(BIN)/lint-imports

docs: $(BUILT) $(VENV)/.extra-docs
	PATH="$(abspath $(BIN)):$$PATH" sphinx-build -q -E -W -c docs . build/html

bench: $(BUILT) $(VENV)/.extra-bench
	$(BIN)/python benchmarks/simulations.py
	$(BIN)/python benchmarks/real_data.py $(if $(DATA),--data $(DATA))
	$(BIN)/python benchmarks/label_sets.py $(if $(DATA),--data $(DATA))
	$(BIN)/python benchmarks/speed.py $(if $(DATA),--data $(DATA))
	for script in scaling classifiers verdict performance checks; do \
		$(BIN)/python benchmarks/$$script.py || exit 1; done

installs: $(VENV)/.extra-release
	$(BIN)/python .ci/installs.py

sanitize: $(BUILT) $(VENV)/.extra-test
	bash .ci/sanitize $(abspath $(BIN))/python

clean:
	rm -rf $(VENV) build dist mdcp.egg-info mdcp/*.so

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q "setuptools>=77" "Cython>=3.1"

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q --no-build-isolation -e .
	touch $@

$(VENV)/.extra-%: $(VENV)/.installed
	$(BIN)/python -m pip install -q --no-build-isolation -e ".[$*]"
	touch $@

$(BUILT): $(VENV)/.installed setup.py $(COMPILED)
	$(BIN)/python setup.py -q build_ext --inplace
	touch $@
