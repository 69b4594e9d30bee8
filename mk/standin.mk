# The stand-in GPU libraries of the tests: see tests/standin/README.md.

# They fill in cuFile's statistics by the header's own structs, which came with CUDA 13.
ifeq ($(shell grep -ls cuFileGetParameterPosixPoolSlabArray /dev/null $(CUFILE_H)),)
STANDINS :=
endif

STANDINS += $(if $(STANDINS),$(BUILD)/standin/nvidia-fs.so)

.PHONY: standins
standins: $(STANDINS)

standin_objects = $(patsubst %.c,$(BUILD)/standin/%.o,\
                    $(wildcard tests/standin/$(1)*.c) tests/standin/machine.c src/base/pci.c)
LINK_STANDIN = $(CC) -shared -pthread $(CFLAGS) $(LDFLAGS) -o $@ $^ \
                 -Wl,-soname,$(@F),-z,nodelete,--version-script,tests/standin/exports.map

$(BUILD)/standin/libcuda.so.1: $(call standin_objects,cuda_)
	@$(LINK_STANDIN)

$(BUILD)/standin/libcufile.so.0: $(call standin_objects,cufile_) $(BUILD)/standin/libcuda.so.1
	@$(LINK_STANDIN) -ljansson

$(BUILD)/standin/libnvidia-ml.so.1: $(call standin_objects,nvml)
	@$(LINK_STANDIN)

$(BUILD)/standin/nvidia-fs.so: $(BUILD)/standin/tests/standin/nvidia_fs.o
	@$(CC) -shared $(CFLAGS) $(LDFLAGS) -o $@ $^ -ldl

$(BUILD)/standin/%.o: %.c $(BUILD)/flags
	@mkdir -p $(@D)
	@echo "cc $<"
	@$(COMPILE) -fPIC -MMD -MP -c -o $@ $<

-include $(patsubst %.o,%.d,$(call standin_objects,))
