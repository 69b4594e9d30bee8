# The lines of `gpuio --version` that only the build knows.

header_number = $$(awk '$$1 == "\043define" && $$2 == "$(1)" { print $$3; exit }' $(2))
# cufile.h states no version, so it is that of the library which came with it.
CUFILE_LIBRARY = $(firstword $(wildcard $(dir $(CUFILE_H))../lib*/libcufile.so.*.*.* \
                                        $(dir $(CUFILE_H))../lib/*/libcufile.so.*.*.*))

$(BUILD)/built-with: FORCE
	@mkdir -p $(@D)
	@{ if [ '$(CUDA_MISSING)' ]; then echo 'cuda:      none'; else \
	       cuda=$(call header_number,CUDA_VERSION,$(CUDA_H)); \
	       echo "cuda:      headers of CUDA $$((cuda / 1000)).$$((cuda % 1000 / 10))," \
	            'cuFile $(or $(patsubst libcufile.so.%,%,$(notdir $(CUFILE_LIBRARY))),(unknown)),' \
	            "NVML $(call header_number,NVML_API_VERSION,$(NVML_H))"; fi; \
	   echo "libraries: headers of $$(for package in $(PACKAGES); do \
	       printf '%s %s, ' $$package $$($(PKG_CONFIG) --modversion $$package); done | sed 's/, $$//')"; \
	   echo "compiler:  $$($(CC) --version | head -n 1), for $$($(CC) -dumpmachine)"; } >$@.new
	@if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi

$(BUILD)/src/cli/version.o: $(BUILD)/built-with
$(BUILD)/src/cli/version.o tidy/src/cli/version.c $(BUILD)/tidy/src/cli/version.c.passed: \
    private INCLUDES += -DBUILT_WITH='"$(BUILD)/built-with"'
