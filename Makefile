# make demo [INPUT=photos/] [DEVICE=cpu]   build the foveal command and run the main job
# make test                                run every test and linter, and leave .venv ready to use
# make wheel                               build a wheel with its codecs inside, into dist/
# make lint, make format                   only the linters; apply the formatters
# make stubs                               write the Python type stubs after changing an operator
# tests/reliability.mk has the longer checks.
# Each installs what it needs on Debian 12 and Ubuntu 24.04 or later.

PYTHON ?= python3
BIN := .venv/bin
TOOLS := .venv/requirements-dev.txt
BUILD := build/test
KERNELS := $(CURDIR)/$(BUILD)/kernels
CXX_FILES = $(shell find bench cli examples include python src tests \
                -name '*.cpp' -o -name '*.hpp' -o -name '*.h' -o -name '*.cu')
NVRTC = $(wildcard $(CURDIR)/.venv/lib/python*/site-packages/nvidia/cu13/lib/libnvrtc.so.13)

.PHONY: demo test wheel installs suites lint format stubs develop test-packages
.NOTPARALLEL:

demo:
	@scripts/install-packages.sh build
	cmake -S . -B build/demo -G Ninja --log-level=WARNING
	cmake --build build/demo --parallel $$(nproc)
	@build/demo/cli/foveal demo $${DEVICE:+--device "$$DEVICE"} $${INPUT:+-- "$$INPUT"}

test: suites lint installs

wheel:
	PYTHON=$(PYTHON) scripts/build-wheel.sh dist

installs: | test-packages
	PYTHON=$(PYTHON) tests/packages.sh

# The suites dump each kernel that they run, so that NVRTC can check it where there is no GPU.
suites: export FOVEAL_DUMP_KERNELS := $(KERNELS)
suites: export FOVEAL_CACHE_DIR := $(CURDIR)/$(BUILD)/cache
# Otherwise PoCL compiles each kernel twice.
suites: export POCL_WORK_GROUP_SPECIALIZATION := 0
suites: develop
	rm -rf "$(KERNELS)" && mkdir "$(KERNELS)"
	ctest --test-dir $(BUILD) --output-on-failure --no-tests=error
	$(BIN)/pytest --numprocesses $$(nproc)
	FOVEAL_NVRTC_LIBRARY="$(NVRTC)" $(BUILD)/tests/foveal_nvrtc_tests

lint: develop
	@echo clang-format && $(BIN)/clang-format --dry-run --Werror $(CXX_FILES)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/run-clang-tidy.py -clang-tidy-binary $(BIN)/clang-tidy -p $(BUILD) -j $$(nproc) -quiet \
	    '^(?!.*/(site-packages/|embedded\.cpp))'

format: $(TOOLS)
	@echo clang-format && $(BIN)/clang-format -i $(CXX_FILES)
	$(BIN)/ruff check --select I --fix
	$(BIN)/ruff format

stubs: develop
	for module in $$(find python/foveal -name _operators.py); do \
	    $(BIN)/python -c 'import foveal, sys; print(foveal._core.operator_stubs(sys.argv[1]))' \
	        "$$(dirname $$module | cut -d/ -f3)" | \
	    $(BIN)/ruff format --stdin-filename _operators.pyi > $${module}i; done

# One build serves the Python package, the command, the C++ tests and clang-tidy.
develop: $(TOOLS)
	CMAKE_BUILD_PARALLEL_LEVEL=$$(nproc) $(BIN)/pip install --verbose --no-build-isolation --no-deps \
	    -C build-dir=$(BUILD) -C cmake.define.FOVEAL_DEVELOP=ON .

# Older versions of pip lack -C.
$(TOOLS): requirements-dev.txt | test-packages
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet 'pip>=23.1' --requirement $<
	cp $< $@

test-packages:
	@scripts/install-packages.sh test

include tests/reliability.mk
