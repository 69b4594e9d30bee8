# The tests that run on real kernels under QEMU: see docs/lab.md.

.PHONY: test-lab

# With GPUIO_BUILD set, that build is tested as it is.
test-lab: $(if $(GPUIO_BUILD),,$(BUILD)/gpuio $(STANDINS))
	GPUIO_BUILD=$(abspath $(or $(GPUIO_BUILD),$(BUILD))) $(PYTHON) tests/lab/main.py $(ONLY)
