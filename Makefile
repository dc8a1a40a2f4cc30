PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint test-slow benchmark validate

demo: .venv/with-test
	$(BIN)/gg demo

test: .venv/with-test
	$(BIN)/pytest -n auto --dist loadfile

lint: .venv/with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# dagster-postgres requires one exact release of dagster, so it is installed without dependencies.
# There are more processes than cores, because several tests wait for a daemon.
test-slow: .venv/with-dev
	$(BIN)/pip install --quiet --constraint constraints.txt --no-deps dagster-postgres
	$(BIN)/pytest -n 3 --dist worksteal -m slow

benchmark: .venv/with-benchmark
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(ARGS)

validate: .venv/with-test
	$(BIN)/python -m benchmarks.accuracy $(ARGS)

.venv/with-%: pyproject.toml constraints.txt
	test -d .venv || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[$*]"
	touch $@
