"""The immutable Estimate and its records, which every output format reads."""

from collections.abc import Mapping
from operator import add
from typing import Literal, NamedTuple

from frozendict import frozendict

from estimator.bottleneck_kinds import BottleneckKind
from estimator.hardware.model import Block, Hardware, Lsu
from estimator.inputs.design import Design, Launch, Size
from frontend.diagnostics import Location, SourceWarning
from frontend.graph.program import UnrollOutcome

FitStatus = Literal["fits", "tight", "too-large", "unknown"]
Severity = Literal["note", "warning", "error"]
AssumptionKind = Literal[
    "global-size",
    "local-size",
    "argument",
    "trip-count",
    "branch-rate",
    "index-range",
    "bank",
    "channel",
    "work-limit",  # the launch determines the value, but the analysis stopped short of it
    "hardware",
    "resources",  # of an RTL function
]
AreaCause = Literal["operator", "lsu", "cache", "delay", "live-values", "array", "control"]
AccessPattern = Literal["unit-stride", "strided", "tiled", "repeated", "scattered"]

SEVERITY_RANKS = {"note": 0, "warning": 1, "error": 2}


class Area(NamedTuple):
    alms: int = 0
    registers: int = 0
    ram_blocks: int = 0
    dsps: int = 0

    def sum_utilizations(self, capacity: "Area") -> float:
        """Return the sum of the four resources as fractions of `capacity`, for ranking lines."""
        return sum(used / total for used, total in zip(self, capacity, strict=True))


class LineArea(NamedTuple):
    file: str
    line: int
    area: Area


class ComponentArea(NamedTuple):
    """The part of a line's area that has one cause."""

    file: str
    line: int
    cause: AreaCause
    variables: tuple[str, ...]  # those responsible, largest first
    area: Area


class Assumption(NamedTuple):
    """A required value that the user did not specify, and the option that specifies it."""

    message: str
    option: str = ""
    location: Location | None = None
    kind: AssumptionKind = "hardware"


class Gain(NamedTuple):
    """The estimate with a fix applied, relative to that without. Area is the amount saved."""

    speedup: float
    alms: int
    ram_blocks: int
    dsps: int


class Finding(NamedTuple):
    rule: str
    severity: Severity
    location: Location
    message: str
    kernel: str = ""
    cost: str = ""
    fix: str = ""
    gain: Gain | None = None  # of `fix`; only `lint` measures it


class Bottleneck(NamedTuple):
    kind: BottleneckKind
    sentence: str
    location: Location
    time_without_ms: float | None = None


class LoopEstimate(NamedTuple):
    """One source loop, including a loop that was fully unrolled."""

    location: Location
    nesting: int  # 0 for an outermost loop
    unrolling: UnrollOutcome
    unroll: int
    pipelined: bool
    ii: int | None
    latency_cycles: int
    trips: str  # in terms of the kernel's arguments
    cause: str  # what determines the II or prevents pipelining
    cycle: tuple[tuple[str, Location, float], ...] = ()  # operation, location, latency in cycles
    serial: bool = False  # iterations execute serially across its inner loops


class AccessEstimate(NamedTuple):
    """A group of equivalent LSUs on one source line that access global or constant memory."""

    location: Location
    buffer: str
    direction: Literal["load", "store", "atomic"]
    unit: str  # for example "burst-coalesced, cached"
    units: int
    width_bytes: int
    aligned: bool
    pattern: AccessPattern
    stride: str  # bytes between successive requests, in terms of the arguments
    word_share: float  # the used fraction of each fetched DRAM word
    footprint_bytes: float = 0.0  # address span within the buffer; 0 if scattered


class MemoryEstimate(NamedTuple):
    name: str
    location: Location
    space: str
    kind: str
    size_bytes: int
    banks: int
    bank_width_bytes: int
    replicas: int
    copies: int
    reads: int
    writes: int
    double_pumped: bool
    arbitrated: bool
    ram_blocks: int  # after fitting, in all compute units
    explanation: str


class ChannelEstimate(NamedTuple):
    name: str
    location: Location
    width_bits: int
    depth: int
    io: str | None
    writers: tuple[str, ...]
    readers: tuple[str, ...]


class LaunchProfile(NamedTuple):
    """Where the cycles of one launch go, without its overhead and its waits for other kernels."""

    launch: Launch  # with the assumed global size and integer arguments filled in
    local_size: Size  # given, required or assumed
    cycles: float
    limit_cycles: Mapping[BottleneckKind, float]  # under each limit in isolation
    cycles_without: Mapping[str, float]  # for "latency", "local-memory" and "global-memory"
    execution_counts: Mapping[Block, float]  # by work-items, or by iterations in a task
    dram_bytes: Mapping[Lsu, float]  # including the unused bytes of each word


class Throughput(NamedTuple):
    """A kernel's steady-state throughput, independent of any launch."""

    work_items_per_second: float | None  # None if it depends on unknown trip counts
    needed_bandwidth_gb_s: float  # to run without global-memory stalls
    cycles: str  # in terms of the launch size and the arguments
    bottleneck: Bottleneck
    profile: LaunchProfile  # of the assumed launch


class KernelEstimate(NamedTuple):
    name: str
    location: Location
    kind: Literal["ndrange", "task"]
    simd: int
    compute_units: int
    work_group_size: tuple[int, ...] | None
    depth_cycles: int
    area: Area  # of all its compute units: the sum of `lines`
    lines: tuple[LineArea, ...]
    throughput: Throughput
    loops: tuple[LoopEstimate, ...]
    accesses: tuple[AccessEstimate, ...]
    memories: tuple[MemoryEstimate, ...]
    components: tuple[ComponentArea, ...]  # `lines`, split by cause


class LaunchEstimate(NamedTuple):
    """One launch of one kernel."""

    kernel: str
    repeats: int
    work_items: int
    work_groups: int
    time_ms: float
    limits_ms: Mapping[BottleneckKind, float]  # the time under each limit in isolation
    bottleneck: Bottleneck
    operations: float  # arithmetic operations on data; a multiply-add counts as two
    dram_bytes: float  # transferred, including the unused bytes of each word
    useful_bytes: float
    accesses: tuple[AccessEstimate, ...]  # with this launch's strides
    profile: LaunchProfile
    footprint_bytes: float = 0.0  # distinct bytes read, plus distinct bytes written
    operations_by_type: Mapping[str, float] = frozendict()  # by "f16", "f32", "f64" and "integer"
    useful_bytes_by_lsu: Mapping[Lsu, float] = frozendict()


class WorkloadEstimate(NamedTuple):
    name: str
    time_ms: float  # kernel time with launch overhead
    range_ms: tuple[float, float]
    bottleneck: Bottleneck
    launch_overhead_ms: float
    to_device_bytes: float
    from_device_bytes: float
    transfer_ms: float
    launches: tuple[LaunchEstimate, ...]
    port_latency_us: float | None = None  # from an input I/O channel to an output one
    assumptions: tuple[Assumption, ...] = ()  # those that its time and transfers depend on

    @property
    def end_to_end_ms(self) -> float:
        return self.time_ms + self.transfer_ms


class Estimate(NamedTuple):
    id: str
    board: str
    fit: FitStatus
    area: Area  # the sum of the kernels' areas and `shared_area`
    capacity: Area
    shared_area: Mapping[str, Area]  # by name, such as "board" or "interconnect"
    fmax_mhz: float
    clock_limit: str  # a sentence that describes the critical path
    ranges: Mapping[str, tuple[float, float]]  # 80% intervals, by field of Area and "fmax_mhz"
    kernels: tuple[KernelEstimate, ...]
    channels: tuple[ChannelEstimate, ...]
    workloads: tuple[WorkloadEstimate, ...]
    assumptions: tuple[Assumption, ...]
    warnings: tuple[SourceWarning, ...]
    hardware: Hardware  # the scheduled graphs, the board and the source text
    design: Design  # the inputs
    findings: tuple[Finding, ...] = ()
    spilled_dsps: int = 0  # required beyond the DSP capacity, and implemented in logic

    def find_first_launch(self, kernel: KernelEstimate) -> LaunchEstimate | None:
        launches = (launch for workload in self.workloads for launch in workload.launches)
        return next((launch for launch in launches if launch.kernel == kernel.name), None)

    def sum_line_areas(self) -> dict[tuple[str, int], Area]:
        """Return the area of each source line, summed over all kernels, by file and line."""
        areas: dict[tuple[str, int], Area] = {}
        for kernel in self.kernels:
            for file, line, area in kernel.lines:
                previous = areas.get((file, line))
                areas[file, line] = Area(*map(add, previous, area)) if previous else area
        return areas

    def get_accesses(self, kernel: KernelEstimate) -> tuple[AccessEstimate, ...]:
        """Return the accesses of the first launch of `kernel`, or else its symbolic accesses.

        A launch resolves strides such as `4*n` to numbers.
        """
        return (self.find_first_launch(kernel) or kernel).accesses
