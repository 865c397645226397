"""The first aoc version that has each behaviour."""

HAS_PREFETCHING_LSU = 15
RELAXES_ACCUMULATORS = 15
HAS_STALL_FREE_CLUSTERS = 15  # earlier versions put a staging register behind each FIFO and block
PRUNES_MULTIPLIERS = 15  # synthesis removes the DSP blocks of product bits that nothing reads
HAS_SMALLER_DIVIDERS = 16
HAS_SMALLER_CONTROL_LOGIC = 16  # for dispatching a kernel, and for its interface to the board
HAS_TYPE_BASED_ALIAS_ANALYSIS = 16
MAPS_NARROW_MULTIPLIES_TO_LOGIC = 16  # a byte times a small constant uses no DSP block
KEEPS_TASK_ARRAYS_IN_RAM = 16
REMOVES_RAM_REGISTERS = 16
PIPELINES_VARIABLE_TRIP_COUNTS = 16
KEEPS_TASK_VALUES_IN_PLACE = 16  # even if a loop is not pipelined
PIPELINES_CONDITIONAL_LOOPS = 17
NARROWS_MULTIPLIERS = 17  # earlier versions size multipliers by type, not by operand range
HAS_SHORTER_MEMORY_LATENCIES = 17
DIVIDES_BY_RECIPROCAL = 17  # earlier versions build a divider for a constant divisor too
HAS_LOOP_COALESCE = 17
ARBITRATES_CHANNEL_CALLS = 17  # a kernel may have several call sites for one end of a channel
HAS_BANK_BITS = 17
HAS_MEMORY_ATTRIBUTE = 17  # `memory`
BARRIER_MAKES_NDRANGE = 17.1
REQUIRES_CHANNEL_PRAGMA = 17.1
INFERS_MEMORY_ATTRIBUTES = 18  # in the Pro Edition, `numbanks` needs no `bankwidth`
EXPANDS_CHANNEL_INDICES = 19  # a channel array may have an index that is not constant
SPECULATES_ITERATIONS = 19
COMPARES_FLOATS_IN_LOGIC = 19  # a float comparison on a recurrence is combinational
UNROLLS_ONLY_ON_REQUEST = 19
HAS_REVISED_LSU_SELECTION = 19  # no streaming LSUs, and more loads are cached
FUSES_LOOPS = 20.1  # without `#pragma loop_fuse`
OMITS_TASK_CACHES = 21  # a single work-item kernel has a cache only on request

LAST_STANDARD_EDITION = 18.1  # with a programming guide
