PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test lint chromium compiled bench pins

demo: .venv/.product
	$(BIN)/foveate demo

test: lint chromium compiled .venv-datumaro/.ready
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

lint: .venv/.tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

chromium: .venv/.tests
	@command -v chromium-headless-shell || command -v chromium || command -v chromium-browser || command -v google-chrome || $(BIN)/playwright install chromium --only-shell

# As pip leaves an install. Where Python may not write bytecode, each process would otherwise compile foveate anew.
compiled: | $(BIN)/python
	$(BIN)/python -m compileall -q foveate

# make bench DATA=path/to/sets [ONLY="indexing queries"] [INDEXES=folder/to/keep/them]. The peers get a venv of their own.
bench: .venv-bench/.ready compiled
	.venv-bench/bin/python -m benchmarks "$(DATA)" $(ONLY) $(if $(INDEXES),--indexes "$(INDEXES)")

pins:
	$(PYTHON) -m venv --clear .venv-pins
	.venv-pins/bin/python -m pip install --quiet uv
	.venv-pins/bin/uv pip compile pyproject.toml --extra test --universal --python-version 3.11 --system-certs \
		--no-header --no-annotate --quiet --upgrade --output-file constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/.tests: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[test]'
	touch $@

# Datumaro reads the exports in tests. It pins older libraries than ours, so it has a venv of its own.
.venv-datumaro/.ready:
	$(PYTHON) -m venv .venv-datumaro
	.venv-datumaro/bin/python -m pip install --quiet datumaro==1.13.12
	touch $@

.venv-bench/.ready: pyproject.toml constraints.txt benchmarks/requirements.txt
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/python -m pip install --quiet --constraint constraints.txt --editable '.[ray]' --requirement benchmarks/requirements.txt
	touch $@
