# gpuio-mpi: the same program, with MPI in place of src/mpi/no_link.c. See docs/mpi.md.

# The flags come from MPI's compiler wrapper, so that CC and CFLAGS stay the same for every file.
MPICC ?= mpicc
MPI_COMMAND := $(shell $(MPICC) -show 2>/dev/null)
MPI_CFLAGS ?= $(patsubst -I%,-isystem %,$(filter -I%,$(MPI_COMMAND)))
comma := ,
MPI_LIBS ?= $(filter -L% -l% -Wl$(comma)%,$(MPI_COMMAND))
MPI_LINK := src/mpi/library/link.c

ifneq ($(MPI_LIBS),)
all test-programs test-e2e: $(BUILD)/gpuio-mpi
endif

$(BUILD)/gpuio-mpi: $(filter-out %/no_link.o,$(OBJECTS)) $(BUILD)/$(MPI_LINK:.c=.o)
	@echo "link $@"
	@$(CC) -pthread $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS) $(MPI_LIBS)

$(BUILD)/$(MPI_LINK:.c=.o) tidy/$(MPI_LINK) $(BUILD)/tidy/$(MPI_LINK).passed: \
    private INCLUDES += $(MPI_CFLAGS)
-include $(BUILD)/$(MPI_LINK:.c=.d)
