# The library that `gpuio trace` preloads, which is embedded in gpuio. It runs inside other programs,
# so it takes none of CFLAGS but -Werror: no sanitizer, and always the optimisation that it relies on.
PRELOAD_SOURCES := $(wildcard src/trace/preload/*.c) src/trace/writer.c src/trace/place.c
PLAIN_CC = $(CC) -std=c11 -pthread $(WARNINGS) $(filter -Werror,$(CFLAGS)) -D_GNU_SOURCE -O2

$(BUILD)/trace-preload.so: $(PRELOAD_SOURCES) $(wildcard src/trace/preload/*.h) $(BUILD)/flags \
                           $(addprefix src/trace/,format.h place.h trace.h writer.h)
	@echo "cc $@"
	@$(PLAIN_CC) -Isrc -U_FORTIFY_SOURCE -fPIC -fvisibility=hidden -shared -s -o $@ \
	    $(PRELOAD_SOURCES) -Wl,-z,now,-z,nodelete,-z,defs,-Bsymbolic-functions -ldl

$(BUILD)/src/cli/trace.o: $(BUILD)/trace-preload.so
INCLUDES += -DTRACE_PRELOAD='"$(BUILD)/trace-preload.so"'
