# The checks of docs/reliability.md. ARGS goes to the check's program.
#
# make differential, pitfalls, large, failures, soak, scaling   on every device that is present
# make sanitize-address, sanitize-thread                        on the CPU, in builds of their own
# make sanitize-cuda                                            needs compute-sanitizer
# make arm                                                      a cross-build, under QEMU

CHECKS := differential pitfalls large failures soak scaling sanitize-cuda quick-checks
SANITIZERS := sanitize-address sanitize-thread
.PHONY: $(CHECKS) $(SANITIZERS) arm

HERE := tests/reliability
CHAINS := $(HERE)/differential.py

$(CHECKS): export PYTHONPATH := tests/python:.
$(CHECKS): export POCL_WORK_GROUP_SPECIALIZATION := 0
# The least that foveal asks of an OpenCL device.
$(CHECKS): export POCL_MAX_WORK_GROUP_SIZE := 256
$(CHECKS) $(SANITIZERS) arm: develop

test: quick-checks
quick-checks: export FOVEAL_CACHE_DIR := $(CURDIR)/$(BUILD)/cache
quick-checks: failures
	$(BIN)/python $(CHAINS) --jobs $$(nproc) --chains 500 --cases 4 --devices cpu
	$(BIN)/python $(CHAINS) --jobs $$(nproc) --chains 6 --cases 5 --inputs steady --stepwise 0
	$(BIN)/python $(HERE)/soak.py --frames 40000 --devices cpu

differential:
	$(BIN)/python $(CHAINS) --jobs $$(nproc) $(ARGS)

pitfalls:
	$(BIN)/pytest $$(grep ^tests $(HERE)/pitfalls.txt) $(ARGS)

large failures:
	$(BIN)/pytest $(HERE)/test_$@.py $(ARGS)

soak scaling:
	$(BIN)/python $(HERE)/$@.py $(ARGS)

CUDA_CHAINS = $(BIN)/python $(CHAINS) --devices cuda --cases 3 --inputs steady --stepwise 0 \
    --no-oracles --exact-memory $(ARGS)
CUDA_TESTS = tests/python/test_*filter*.py tests/python/test_morphology.py \
    tests/python/test_histograms.py
# Host backtraces can deadlock Python's threads.
SANITIZE_CUDA := compute-sanitizer --show-backtrace device --error-exitcode 1 --tool

sanitize-cuda:
	for tool in memcheck racecheck synccheck initcheck; do \
	    $(SANITIZE_CUDA) $$tool $(CUDA_CHAINS) || exit; done
	for tool in memcheck racecheck; do FOVEAL_TEST_DEVICES=cuda:0 \
	    $(SANITIZE_CUDA) $$tool $(BIN)/pytest -k cuda $(CUDA_TESTS) || exit; done

# $(call build_apart,CMAKE_OPTIONS) builds the C++ tests, and the Python package in build/$@/site.
define build_apart
	cmake -S . -B build/$@ -G Ninja --log-level=WARNING -DFOVEAL_PYTHON=ON -DFOVEAL_DEVELOP=ON \
	    -DCMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit=ON -DCMAKE_BUILD_TYPE=None $(1)
	cmake --build build/$@ --parallel $$(nproc) --target _core foveal_tests
	mkdir -p build/$@/site && cp -r python/foveal build/$@/site
	cp build/$@/python/_core*.so build/$@/site/foveal/_core.so
endef

# Unoptimised, with calls for its checks, it builds far sooner.
sanitize-address: SANITIZE := -fsanitize=address,undefined -fno-sanitize=null,vptr \
    -fno-sanitize-recover=all --param=asan-instrumentation-with-call-threshold=0
sanitize-address: RUNTIME := libasan.so
sanitize-thread: SANITIZE := -fsanitize=thread
sanitize-thread: RUNTIME := libtsan.so
# Python is not built with the sanitizer, and keeps memory to the end. GPU drivers are left out.
$(SANITIZERS): SANITIZED = PYTHONPATH=build/$@/site:tests/python \
    ASAN_OPTIONS=$$ASAN_OPTIONS:detect_leaks=0 OPENBLAS_NUM_THREADS=1 \
    LD_PRELOAD="$$($(CXX) -print-file-name=$(RUNTIME)) libstdc++.so.6" $(BIN)/python
$(SANITIZERS): export ASAN_OPTIONS := allocator_may_return_null=1
$(SANITIZERS): export TSAN_OPTIONS := allocator_may_return_null=1:die_after_fork=0
$(SANITIZERS): export FOVEAL_CUDA_LIBRARY := none
$(SANITIZERS): export FOVEAL_OPENCL_LIBRARY := none
$(SANITIZERS):
	$(call build_apart,-DPython_EXECUTABLE="$(abspath $(BIN))/python" \
	    -DCMAKE_CXX_FLAGS="-w $(SANITIZE)")
	env -u CI build/$@/tests/foveal_tests --gtest_brief=1
	$(SANITIZED) $(CHAINS) --jobs $$(nproc) --cases 10 --threads 4 --no-oracles --exact-memory $(ARGS)
	$(SANITIZED) $(HERE)/soak.py --frames 4000 --let-grow

ARM_ROOT := $(CURDIR)/build/arm-root
ARM_CHAINS = $(CHAINS) --devices cpu --cases 4 --no-oracles $(ARGS)

$(ARM_ROOT)/python: $(HERE)/arm-root.sh | $(TOOLS)
	@scripts/install-packages.sh arm
	PYTHON=$(BIN)/python $< "$(ARM_ROOT)"

QEMU = qemu-aarch64-static -L "$(ARM_ROOT)"

arm: export FOVEAL_TEST_COMMAND := $(CURDIR)/build/arm/foveal
arm: export FOVEAL_HOST_PYTHON := $(abspath $(BIN))/python
arm: $(ARM_ROOT)/python
	$(call build_apart,--toolchain $(HERE)/arm.cmake -DCMAKE_SYSROOT="$(ARM_ROOT)" \
	    -DCMAKE_CXX_FLAGS="-O1 -w")
	printf '#!/bin/sh\nexec $(QEMU) "$(CURDIR)/build/arm/cli/foveal" "$$@"\n' >build/arm/foveal
	chmod +x build/arm/foveal
	env -u CI $(QEMU) build/arm/tests/foveal_tests --gtest_brief=1
	PYTHONPATH=build/arm/site "$(ARM_ROOT)/python" $(ARM_CHAINS) --digests build/arm/bits-arm
	$(BIN)/python $(ARM_CHAINS) --digests build/arm/bits-host
	diff build/arm/bits-host build/arm/bits-arm
	env -u CI PYTHONPATH="$(CURDIR)/build/arm/site:$(CURDIR)/$(HERE):$(CURDIR)/tests/python" \
	    PYTEST_PLUGINS=host_oracles "$(ARM_ROOT)/python" -m pytest --numprocesses $$(nproc)
