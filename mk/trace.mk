# The library that `gpuio trace` preloads, which is embedded in gpuio. It runs inside other programs,
# so it takes none of CFLAGS but -Werror: no sanitizer, and always the optimisation that it relies on.
PRELOAD_SOURCES := $(wildcard src/trace/preload/*.c) src/trace/writer.c src/trace/place.c
PLAIN_CC = $(CC) -std=c11 -pthread $(WARNINGS) $(filter -Werror,$(CFLAGS)) -D_GNU_SOURCE -O2

$(BUILD)/trace-preload.so: $(PRELOAD_SOURCES) $(wildcard src/trace/preload/*.h) $(BUILD)/flags \
                           $(addprefix src/trace/,format.h place.h trace.h writer.h)
	@echo "cc $@"
	@$(PLAIN_CC) -Isrc -U_FORTIFY_SOURCE -fPIC -fvisibility=hidden -flto=auto -shared -s -o $@ \
	    $(PRELOAD_SOURCES) -Wl,-z,now,-z,nodelete,-z,defs,-Bsymbolic-functions -ldl

$(BUILD)/src/cli/trace.o: $(BUILD)/trace-preload.so
INCLUDES += -DTRACE_PRELOAD='"$(BUILD)/trace-preload.so"'

# The programs that the tests trace. The stand-ins may need a sanitizer's runtime, which only a
# program can bring, so there is a second build of it for them.
TRACED := $(BUILD)/traced/posix $(if $(STANDINS),$(addprefix $(BUILD)/traced/,host plugin.so))
test-e2e test-programs: $(TRACED)

$(BUILD)/traced/posix: tests/traced/posix.c $(BUILD)/flags
	@mkdir -p $(@D)
	@$(PLAIN_CC) -Isrc -o $@ $< -ldl

$(BUILD)/traced/host: tests/traced/posix.c $(BUILD)/flags
	@mkdir -p $(@D)
	@$(COMPILE) -o $@ $< -ldl

$(BUILD)/traced/plugin.so: tests/traced/plugin.c $(STANDINS)
	@mkdir -p $(@D)
	@$(COMPILE) -fPIC -shared -o $@ $< $(addprefix $(BUILD)/standin/,libcufile.so.0 libcuda.so.1)
