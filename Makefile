# Each target sets up what it needs, given only Python 3.11+ and make.
PYTHON ?= python3
BIN := .venv/bin
PINS := pyproject.toml constraints.txt

.PHONY: demo test quick release-check lint test-interop bench notebooks picture

demo: .venv/train.ready  ## Train an agent, rank it, and find its weaknesses, by a fixed amount of work
	@n=1; while [ -e runs/demo-$$n ]; do n=$$((n + 1)); done; run=runs/demo-$$n; set -e; \
	step() { printf '\n== %s\n' "$$1"; shift; echo "$$ knockout $$*"; $(BIN)/knockout "$$@"; }; \
	step "Training an agent by self-play" \
		train --steps 2000000 --report-steps 500000 --out $$run; \
	step "Ranking it among three of our bots" \
		arena Yours=$$run greedy heuristic champion3 --no-matches --games 40000 --seed 0 \
		--out $$run/ranking.html; \
	step "Looking for its weaknesses" \
		exploit $$run --games 250 --worlds 64 --report $$run/weaknesses.html; \
	printf '\n%s\n' "Open $$run/ranking.html and $$run/weaknesses.html in a browser."; \
	echo "To play against your agent: $(BIN)/knockout play --against $$run"

test: .venv/dev.ready
	$(BIN)/pytest -n 2 --dist worksteal -m "not release"

quick: .venv/dev.ready  ## Under a minute, once Numba's cache is warm
	$(BIN)/pytest -n 2 --dist worksteal -m "not slow and not release"

release-check: .venv/dev.ready  ## The long checks that `make test` leaves out
	$(BIN)/pytest -n 2 --dist worksteal -m release

lint: .venv/dev.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-interop: .venv-interop/ready
	.venv-interop/bin/pytest --noconftest tests/interop/test_recipes.py

bench: .venv-bench/ready  ## Some sections alone: make bench ONLY="steps search"
	.venv-bench/bin/python benchmarks/run.py $(ONLY)

notebooks: .venv/dev.ready  ## Run the notebooks in full, and keep their output
	$(BIN)/jupyter execute --inplace notebooks/*.ipynb

picture: .venv/train.ready
	$(BIN)/python examples/picture.py docs/table.png

.venv/train.ready: $(PINS)
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt -e ".[train]"
	touch $@

.venv/dev.ready: .venv/train.ready
	$(BIN)/pip install -q -c constraints.txt -e ".[train,cluster,openspiel,dev]"
	touch $@

.venv-interop/ready: pyproject.toml examples/requirements.txt
	$(PYTHON) -m venv .venv-interop
	.venv-interop/bin/pip install -q -r examples/requirements.txt -e .
	touch $@

.venv-bench/ready: $(PINS) benchmarks/requirements.txt
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install -q -c constraints.txt -r benchmarks/requirements.txt -e ".[train]"
	touch $@
