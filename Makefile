PROBLEMS ?= data/problems.jsonl
CONFIG ?= auto
# The bundled problems that `auto` can solve at all take it a few seconds.
TIMEOUT ?= $(if $(filter filefile,$(origin PROBLEMS)$(origin CONFIG)),10)
OUT ?= runs/$(basename $(notdir $(abspath $(firstword $(PROBLEMS)))))-$(basename $(notdir $(firstword $(CONFIG))))
EVAL = eval $(PROBLEMS) --out "$(OUT)" $(addprefix --config ,$(CONFIG)) \
	$(if $(TIMEOUT),--timeout $(TIMEOUT)) $(if $(PROJECT),--project "$(PROJECT)") $(ARGS)
PYTEST = .venv/bin/pytest -q --numprocesses auto --maxprocesses 4 --dist loadfile
TARGET ?= small
IMAGE ?= ragsolver:$(TARGET)

.PHONY: eval lint check test image eval-container lock

eval:
	@bin/ragsolver $(EVAL)

lint:
	@bin/install test
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports --no-cache

# Needs no C++ compiler and no model.
check: lint
	bin/ragsolver setup core
	$(PYTEST) tests/unit tests/lean

# With PROJECT=, also the tests that need Mathlib.
test: lint
	bin/ragsolver setup core
	bin/ragsolver setup models --no-download
	$(if $(PROJECT),RAGSOLVER_TEST_PROJECT="$(PROJECT)") $(PYTEST)

image:
	$$(bin/container --engine) build --file Containerfile --target $(TARGET) --tag $(IMAGE) \
		$(if $(BASE),--build-arg BASE=$(BASE)) $(BUILD_ARGS) .

eval-container:
	@RAGSOLVER_IMAGE=$(IMAGE) bin/container $(EVAL)

# Keeps the versions that still fit pyproject.toml. ARGS=--upgrade takes the newest.
lock:
	uv pip compile pyproject.toml --all-extras --universal --python-version $$(cat .python-version) --quiet \
		--no-annotate --custom-compile-command "make lock" --output-file constraints.txt $(ARGS)
