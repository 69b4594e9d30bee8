# The kernels use no recent instruction, so the PTX is marked with an old version and target. A
# driver older than the Toolkit, or a GPU that the Toolkit has dropped, can then still load it.
$(BUILD)/kernels.ptx: src/gpu/cuda/kernels.cu src/gpu/cuda/persistent.cu src/gpu/cuda/kernels.h \
                      src/base/pattern_word.h
	@mkdir -p $(@D)
	$(NVCC) -ptx -arch=compute_75 -Isrc -o $@ $<
	sed -i 's/^\.version .*/.version 6.3/; s/^\.target .*/.target sm_70/' $@

# Pascal has no load that acquires, so there a fence follows the load.
$(BUILD)/kernels-pascal.ptx: $(BUILD)/kernels.ptx
	sed 's/^\.target .*/.target sm_60/; s/ld\.acquire\.sys\(.*\)/ld.volatile\1 membar.sys;/' $< >$@

$(BUILD)/src/gpu/cuda/module.o: $(BUILD)/kernels.ptx $(BUILD)/kernels-pascal.ptx
INCLUDES += -DKERNELS_PTX='"$(BUILD)/kernels.ptx"' -DPASCAL_PTX='"$(BUILD)/kernels-pascal.ptx"'

# The kernels of --gpu-load are a module of their own, so that other runs do not compile them.
$(BUILD)/load.ptx: src/gpu/cuda/load_kernels.cu src/gpu/cuda/load_kernels.h
	@mkdir -p $(@D)
	$(NVCC) -ptx -arch=compute_75 -Isrc -o $@ $<
	sed -i 's/^\.version .*/.version 6.3/; s/^\.target .*/.target sm_60/' $@

$(BUILD)/src/gpu/cuda/load.o: $(BUILD)/load.ptx
INCLUDES += -DLOAD_PTX='"$(BUILD)/load.ptx"'
