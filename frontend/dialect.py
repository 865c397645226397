"""Every attribute, pragma, vendor built-in and flag of aoc, and what the estimator does with it.

The parser and the command line accept exactly these names. `python -m tests.docs.refresh` writes
the table to docs/dialect.md.
"""

from enum import Enum
from typing import NamedTuple


class Support(Enum):
    MODELLED = "Modelled"
    NO_EFFECT = "No effect"  # on the hardware
    WARNING = "Warning"  # it changes the hardware in a way that is not modelled


class Category(Enum):
    KERNEL_ATTRIBUTE = "Kernel attributes"
    ARGUMENT_ATTRIBUTE = "Argument attributes"
    MEMORY_ATTRIBUTE = "Memory attributes"
    CHANNEL_ATTRIBUTE = "Channel and pipe attributes"
    OTHER_ATTRIBUTE = "Other attributes"
    LOOP_PRAGMA = "Loop pragmas"
    OTHER_PRAGMA = "Other pragmas"
    BUILTIN = "Built-in functions"
    FLAG = "Flags"


class Row(NamedTuple):
    """Constructs with one effect. A flag that requires a value is spelled `name=METAVAR`."""

    support: Support
    spellings: str  # separated by whitespace
    effect: str


_MODELLED, _NO_EFFECT, _WARNING = Support

# fmt: off
DIALECT: dict[Category, tuple[Row, ...]] = {
    Category.KERNEL_ATTRIBUTE: (
        Row(_MODELLED, "reqd_work_group_size max_work_group_size",
            "The work-group size, or its maximum. A size of 0 is read as 1, with a warning."),
        Row(_MODELLED, "num_simd_work_items num_vector_lanes", "The SIMD width."),
        Row(_MODELLED, "num_compute_units", "Copies of the kernel, in up to three dimensions."),
        Row(_MODELLED, "max_global_work_dim task",
            "`max_global_work_dim(0)` and `task` make a single-work-item kernel."),
        Row(_MODELLED, "autorun", "No dispatch logic; the kernel starts by itself."),
        Row(_MODELLED, "uses_global_work_offset",
            "With 0, the dispatch logic has no offset, and `get_global_offset` is 0."),
        Row(_MODELLED, "scheduler_target_fmax_mhz", "Overrides `-clock` for one kernel."),
        Row(_NO_EFFECT, "work_group_size_hint vec_type_hint", "Hints for other compilers."),
        Row(_WARNING, "max_unroll_loops num_share_resources max_share_resources",
            "Limits for the resource-driven optimiser of aoc 13."),
        Row(_WARNING, "use_stall_enable_clusters", "Clusters without exit FIFOs."),
    ),
    Category.ARGUMENT_ATTRIBUTE: (
        Row(_MODELLED, "local_mem_size", "The bytes behind a `local` pointer."),
        Row(_MODELLED, "buffer_location", "The global memory that holds a buffer."),
    ),
    Category.MEMORY_ATTRIBUTE: (
        Row(_MODELLED, "register memory",
            'Registers or RAM. `memory("MLAB")` and `memory("BLOCK_RAM")` select the RAM type.'),
        Row(_MODELLED, "numbanks bankwidth bank_bits", "The banks."),
        Row(_MODELLED, "singlepump doublepump", "The ratio of the memory clock to the kernel's."),
        Row(_MODELLED, "numreadports numwriteports max_replicates",
            "Limits on ports and replicas; further accesses are arbitrated."),
        Row(_MODELLED, "simple_dual_port", "Each port of a RAM block only reads or only writes."),
        Row(_MODELLED, "private_copies max_concurrency", "The copies for iterations in flight."),
        Row(_MODELLED, "force_pow2_depth", "With 0, the depth is not rounded to a power of two."),
        Row(_MODELLED, "merge", "Variables with one label share a memory system."),
    ),
    Category.CHANNEL_ATTRIBUTE: (
        Row(_MODELLED, "depth", "The depth of the FIFO; for a pipe, the greater of its two ends'."),
        Row(_MODELLED, "io intel_host_accessible", "One end is a port of the board, or the host."),
        Row(_MODELLED, "blocking", "Calls on the pipe wait."),
    ),
    Category.OTHER_ATTRIBUTE: (
        Row(_MODELLED, "packed aligned", "The layout of a struct."),
        Row(_MODELLED, "ext_vector_type vector_size ap_int", "A vector or integer type."),
        Row(_MODELLED, "overloadable", "Functions with one name."),
        Row(_MODELLED, "opencl_unroll_hint", "As `#pragma unroll`."),
        Row(_NO_EFFECT, "always_inline noinline flatten", "Every call is inlined."),
        Row(_NO_EFFECT, """const pure nothrow noreturn nonnull noduplicate convergent may_alias
            nosvm endian unused used deprecated warn_unused_result fallthrough""",
            "Hints and diagnostics."),
    ),
    Category.LOOP_PRAGMA: (
        Row(_MODELLED, "unroll nounroll", "`unroll [N]` unrolls fully, or by N."),
        Row(_MODELLED, "ivdep", "`ivdep [safelen(N)] [array(A)]` removes memory dependences."),
        Row(_MODELLED, "ii", "The initiation interval."),
        Row(_MODELLED, "loop_coalesce", "`loop_coalesce [N]` builds a nest as one loop."),
        Row(_MODELLED, "max_concurrency", "The maximum number of iterations in flight."),
        Row(_MODELLED, "speculated_iterations", "Iterations that start before the exit test ends."),
        Row(_MODELLED, "max_interleaving", "Invocations of an inner loop that share its II."),
        Row(_MODELLED, "disable_loop_pipelining", "One iteration at a time."),
        Row(_MODELLED, "nofusion", "The loop is not fused."),
    ),
    Category.OTHER_PRAGMA: (
        Row(_MODELLED, "loop_fuse",
            "`loop_fuse [depth(N)] [independent]` fuses the adjacent loops of the next block."),
        Row(_MODELLED, "clang_fp",
            "`reassociate(on|off)` and `contract(fast|off)` set `-fp-relaxed` and `-fpc` for the "
            "rest of a block or file, whatever the flags say."),
        Row(_MODELLED, "pack", "The layout of subsequent structs."),
        Row(_NO_EFFECT, "OPENCL STDC GCC clang_diagnostic message warning region endregion",
            "Extensions are always enabled."),
    ),
    Category.BUILTIN: (
        Row(_MODELLED, "__fpga_reg __builtin_fpga_reg", "One pipeline register."),
        Row(_MODELLED, "__pipelined_load __pipelined_store",
            "A small LSU that sends each request to memory separately."),
        Row(_MODELLED, "__prefetching_load", "A prefetching LSU."),
        Row(_MODELLED, "__burst_coalesced_load __burst_coalesced_store",
            "A burst-coalesced LSU without a cache."),
        Row(_MODELLED, "__burst_coalesced_cached_load",
            "A burst-coalesced LSU with a cache of the given number of bytes."),
    ),
    Category.FLAG: (
        Row(_MODELLED, "D=NAME[=VALUE]", "Defines a macro."),
        Row(_MODELLED, "U=NAME", "Cancels an earlier -D."),
        Row(_MODELLED, "I=DIR", "Adds DIR to the include search path."),
        Row(_MODELLED, "board=BOARD", "A board name or file (default: de5net_a7)."),
        Row(_MODELLED, "board-package=PACKAGE", "Selects the board of a board package."),
        Row(_MODELLED, "clock=TARGET", "The scheduler's target: 300MHz, 3.3ns."),
        Row(_MODELLED, "fmax=MHZ", "Caps fmax."),
        Row(_MODELLED, "fpc ffp-contract=fast", "Removes intermediate floating-point rounding."),
        Row(_MODELLED, "fp-relaxed ffp-reassociate ffp-reassoc",
            "Reassociates floating-point operations."),
        Row(_MODELLED, "cl-single-precision-constant", "Unsuffixed literals are floats."),
        Row(_MODELLED, "no-interleaving sw-dimm-partition sw_dimm_partition",
            "Keeps each buffer in one memory bank."),
        Row(_MODELLED, "const-cache-bytes=N", "The constant cache size in bytes."),
        Row(_MODELLED, "profile", "Adds counters; =autorun or =enqueued limits them."),
        Row(_MODELLED, "disable-auto-loop-fusion", "Fuses loops only under loop_fuse."),
        Row(_MODELLED, "enable-unequal-tc-fusion", "Also fuses loops of unequal trip counts."),
        Row(_MODELLED, "l=NAME", "An RTL library; its costs are read from NAME.xml."),
        Row(_MODELLED, "L=DIR", "Adds DIR to the RTL library search path."),
        Row(_MODELLED, "opt-arg=FLAG clang-arg=FLAG",
            "Passes -nocaching or the flags above, separated by commas."),
        Row(_NO_EFFECT, """c s rtl hw quartus shared parse-only opt-only v-only ip-only skip-qsys
            o=FILE march=TARGET bsp-flow=FLOW input=FILES initial-dir=DIR hash=VALUE
            standalone short-names reuse-aocx=FILE reuse-exe=FILE library-list=FILE
            output-report-folder=DIR""",
            "Select stages, inputs and outputs. No file is written."),
        Row(_NO_EFFECT, """v q d g g0 ggdb w W Werror report estimate-throughput time time-passes
            dot dis dump-csr tidy save-temps save-extra list-deps library-debug regtest_mode
            no-env-check no-auto-migrate cl-std=VERSION cl-kernel-arg-info
            dont-error-if-large-area-est timing-threshold=NS timing-failure-mode=MODE
            timing-failure-allowed-slack=NS pipeline-viewer power power-toggle-rate=RATE
            power-io-toggle-rate=RATE regtest-bsp-bak-cache no-read-bsp-bak-cache""",
            "Diagnostics, as is any other `-W` flag."),
        Row(_NO_EFFECT, """fast-emulator legacy-emulator emulator-channel-depth-model=MODEL ghdl
            simulate sim-acc-mem sim-clk-freq=MHZ sim-enable-warnings sim-input-dir=DIR""",
            "Emulation and simulation."),
        Row(_NO_EFFECT, "1x-clock-for-local-mem", "aoc accepts it and does not apply it."),
        Row(_NO_EFFECT, """seed=N parallel=N high-effort high-effort-compile
            incremental-input-dir=DIR incremental-flow=FLOW""",
            "Fitter runs. The ranges include the variation between seeds."),
        Row(_WARNING, "O0 O1 O2 O3 Os util=PERCENT optimize=GOAL cl-opt-disable",
            "Optimisation levels."),
        Row(_WARNING, """daz rounding=MODE dsp-mode=MODE cl-denorms-are-zero cl-mad-enable
            cl-no-signed-zeros cl-finite-math-only cl-unsafe-math-optimizations
            cl-fast-relaxed-math""",
            "Floating-point modes, as is any other `-cl-` flag."),
        Row(_WARNING, """global-ring global-tree duplicate-ring force-single-store-ring
            ring-root-arb-balanced-rw num-reorder=N read-only-cache-size=BYTES usm big-endian""",
            "The global memory interconnect."),
        Row(_WARNING, """1x-clk-for-const-cache no-lms ecc ecc-max-latency=N
            max-mem-percent-with-replication=PERCENT""", "On-chip memories."),
        Row(_WARNING, """hyper-optimized-handshaking=MODE auto-pipeline no-accessor-aliasing oldbe
            no-hardware-kernel-invocation-queue profile-shared-counters profile-config=FILE
            sfc-exit-fifo-type=TYPE grif use-ip-library no-link-ip-library efi-spec=FILE""",
            "The pipeline and its control."),
        Row(_WARNING, """fast-compile incremental incremental-grouping=FILE incremental-soft-region
            incremental-save-partitions=FILE incremental-set-partitions=FILE empty-kernel=FILE
            floorplan=FILE dsploc=DIR ramloc=DIR add-ini=FILES add-qsf=FILES device-spec=FILE""",
            "Place and route."),
        Row(_WARNING, "llc-arg=FLAG optllc-arg=FLAG sysinteg-arg=FLAG",
            "Internal options, as is any other value of `-opt-arg` or `-clang-arg`."),
    ),
}
# fmt: on

# Lower bounds of the first aoc version that has each construct.
MIN_VERSION_BY_CONSTRUCT = {
    name: version
    for version, names in {
        15: "ivdep ii max_concurrency",
        17: "loop_coalesce bank_bits __fpga_reg __builtin_fpga_reg",
        18: """speculated_iterations disable_loop_pipelining uses_global_work_offset max_replicates
            simple_dual_port""",
        19: """max_interleaving nofusion loop_fuse private_copies force_pow2_depth
            scheduler_target_fmax_mhz __pipelined_load __pipelined_store __prefetching_load
            __burst_coalesced_load __burst_coalesced_store __burst_coalesced_cached_load""",
    }.items()
    for name in names.split()
}
# The loop pragmas that apply only to a pipelined loop of a single-work-item kernel.
PIPELINING_PRAGMAS = ("ii", "speculated_iterations", "max_interleaving")


def index_rows(*categories: Category) -> dict[str, Row]:
    """Return the rows of `categories` by spelling. `clang_fp` stands for the words `clang fp`."""
    return {
        spelling.replace("clang_", "clang "): row
        for category in categories
        for row in DIALECT[category]
        for spelling in row.spellings.split()
    }


ATTRIBUTES = index_rows(*(category for category in Category if "ATTRIBUTE" in category.name))
