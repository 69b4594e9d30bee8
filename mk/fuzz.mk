.PHONY: fuzz fuzz-brief

# `make fuzz` runs for ten minutes. What it finds stays in build/fuzz, as does its corpus.
FUZZ_SECONDS ?= 600
FUZZ_BUILD   := build/fuzz
FUZZ_CFLAGS  := -O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all

fuzz-brief: FUZZ_SECONDS = 15
fuzz fuzz-brief:
	$(MAKE) BUILD=$(FUZZ_BUILD) CC=clang CUDA_ROOTS= CFLAGS='$(FUZZ_CFLAGS)' $(FUZZ_BUILD)/jobfile-fuzz
	@mkdir -p $(FUZZ_BUILD)/corpus
	$(FUZZ_BUILD)/jobfile-fuzz -max_total_time=$(FUZZ_SECONDS) -max_len=2048 -timeout=30 \
	    -verbosity=0 -print_final_stats=1 -dict=$(FUZZ_BUILD)/words -artifact_prefix=$(FUZZ_BUILD)/ \
	    $(FUZZ_BUILD)/corpus jobs tests/fixtures/jobs

# The dictionary is the words in the parsers' strings, so it follows the code.
$(BUILD)/words: $(wildcard src/dialect/*.c) src/options/option_table.c
	@mkdir -p $(@D)
	grep -oh '"[^"]*"' $^ | grep -oE '\$$?[a-z][a-z0-9_-]{1,30}' | sort -u | sed 's/.*/"&"/' >$@

FUZZ_SOURCES = tests/fuzz/jobfile_fuzz.c $(filter-out src/cli/% src/procedure/% src/report/% src/compare/%,$(SOURCES))
$(BUILD)/jobfile-fuzz: $(FUZZ_SOURCES:%.c=$(BUILD)/%.o) | $(BUILD)/words
	@echo "link $@"
	@$(CC) -pthread $(CFLAGS) -fsanitize=fuzzer -Wl,--wrap=file_read -o $@ $^ $(LIBS)
-include $(BUILD)/tests/fuzz/jobfile_fuzz.d

ci-extra: fuzz-brief
