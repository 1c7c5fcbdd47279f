# Each target sets up .venv first, if it has to.
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: lab test test-real export address site wheel

lab: .venv/course
	$(BIN)/jupyter lab --allow-root nbs/00_tour.ipynb $(LAB_FLAGS)

# Notebooks run side by side, so each gets one thread.
test: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OMP_NUM_THREADS=1 QA_LESSONS_BUDGET=toy $(BIN)/nbdev_test --timing
	OMP_NUM_THREADS=1 QA_LESSONS_BUDGET=toy $(BIN)/pytest -q -rs

# The lessons' claims on real questions. SQuAD comes from QA_LESSONS_DATA, the cache or a download.
test-real: export QA_LESSONS_BUDGET = laptop
test-real: .venv/dev
	$(BIN)/python -c "from qa_lessons.budgets import current_budget; current_budget().corpus()"
	OMP_NUM_THREADS=1 $(BIN)/nbdev_test --timing --file_glob '[0-9]*.ipynb'

export: .venv/dev
	$(BIN)/python tools/sync.py
	$(BIN)/ruff format -q .
	$(BIN)/nbdev_clean
	$(BIN)/nbdev_export

# For a published copy or a fork. URL is git's origin unless it is given, and BRANCH is main.
address: .venv/dev
	$(BIN)/python tools/address.py --url "$(URL)" --branch "$(BRANCH)"
	$(MAKE) export

site: .venv/dev
	$(BIN)/python tools/build_site.py

# For Colab, so it needs no .venv and takes any Python. An old build/ would keep deleted modules.
wheel:
	rm -rf build
	$(or $(PYTHON),python3) -m pip wheel -q --no-deps --ignore-requires-python -w dist .
	@ls dist/*.whl

.venv/course .venv/dev: .python-version settings.ini setup.py
	sh tools/set_up.sh $(@F)
	touch $@
