# Each target sets up .venv first, if it has to.
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: lab test export site

lab: .venv/course
	$(BIN)/jupyter lab --allow-root nbs/00_tour.ipynb $(LAB_FLAGS)

# Notebooks run side by side, so each gets one thread.
test: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OMP_NUM_THREADS=1 QA_LESSONS_BUDGET=toy $(BIN)/nbdev_test --timing
	OMP_NUM_THREADS=1 QA_LESSONS_BUDGET=toy $(BIN)/pytest -q -rs

export: .venv/dev
	$(BIN)/python tools/sync.py
	$(BIN)/ruff format -q .
	$(BIN)/nbdev_clean
	$(BIN)/nbdev_export

site: .venv/course
	command -v quarto > /dev/null || $(BIN)/pip install -q quarto-cli
	$(BIN)/python tools/build_site.py

.venv/course .venv/dev: settings.ini setup.py
	sh tools/set_up.sh $(@F)
	touch $@
