# `make bench-NAME` builds and runs tests/bench/NAME_bench.c, which measures one figure of the manual.
BENCHES := fill merge

.PHONY: $(BENCHES:%=bench-%)
$(BENCHES:%=bench-%): bench-%: $(BUILD)/%-bench
	$<

test-programs: $(BENCHES:%=$(BUILD)/%-bench)
$(BENCHES:%=$(BUILD)/%-bench): $(BUILD)/%-bench: $(BUILD)/tests/bench/%_bench.o $(CORE_OBJECTS)
	@echo "link $@"
	@$(CC) -pthread $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)
-include $(BENCHES:%=$(BUILD)/tests/bench/%_bench.d)
