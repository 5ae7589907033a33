# Each target first builds .venv, with the versions in constraints.txt.
PYTHON ?= python3
BIN := .venv/bin
QUICK_TESTS := baselines comparison conditions fast_algorithms oracle quick_and_digest
TEST_TOOLS := hypothesis pytest-timeout

.PHONY: check test test-oldest lint benchmark

check: .venv/ready
	$(BIN)/pytest cases --conv-quick -n 2 --dist worksteal $(ARGS)
	@echo "These were the quick cases. For all the default ones: $(BIN)/pytest cases"

test: .venv/ready
	$(BIN)/pytest tests -n 2 -rs $(ARGS)

# The quick tests that need no framework, on the oldest releases that pyproject.toml allows.
test-oldest: .venv/ready
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-oldest
	$(BIN)/uv pip install --quiet --python .venv-oldest --resolution lowest-direct -e .
	$(BIN)/uv pip install --quiet --python .venv-oldest $(TEST_TOOLS)
	.venv-oldest/bin/pytest -n 2 $(foreach name,$(QUICK_TESTS),tests/*/test_$(name).py) $(ARGS)

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/ready
	$(BIN)/python benchmarks/run.py $(ARGS)

.venv/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e '.[all,test]'
	touch $@
