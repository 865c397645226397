"""The board model: a chip, a memory system, component costs and model constants."""

from collections.abc import Mapping
from math import sqrt
from typing import Literal, NamedTuple

from frozendict import frozendict


class Resources(NamedTuple):
    alms: float = 0.0
    registers: float = 0.0
    ram_blocks: float = 0.0
    dsps: float = 0.0


class Component(NamedTuple):
    """A hardware component, with its resource cost (`price`) per `unit`.

    `fitted` lists the fields that calibration adjusts.
    """

    price: Resources
    latency_cycles: float
    unit: str
    source: str
    fitted: tuple[str, ...] = ()
    application_count: int = 0  # measured applications in which it has at least 1% of a resource


class ModelConstant(NamedTuple):
    """A model parameter other than an area: a delay, a threshold or an interval half-width."""

    value: float
    unit: str
    source: str
    fitted: bool = False


class Chip(NamedTuple):
    name: str
    family: str
    capacity: Resources
    ram_block_depth: int  # words per RAM block at its maximum width
    ram_block_width_bits: int
    ram_type: str  # the vendor's name of a RAM block, such as "M20K"
    hard_float: bool
    lacks: tuple[str, ...] = ()  # components that aoc does not select by itself on this family


class GlobalMemory(NamedTuple):
    banks: int
    word_bytes: int
    burst_words: int
    interleave_bytes: int
    bandwidth_gb_s: float
    capacity_bytes: int


class OtherMemory(NamedTuple):
    """A global memory that only `buffer_location` selects."""

    banks: int
    bandwidth_gb_s: float


class IoChannel(NamedTuple):
    """A streaming port of the board. Kernels read an input and write an output."""

    direction: Literal["input", "output"]
    width_bits: int


class HostLink(NamedTuple):
    description: str
    nominal_gb_s: float
    practical_gb_s: float


class Board(NamedTuple):
    name: str  # the vendor's board name, as in AOCL_BOARD_<name>
    description: str
    chip: Chip
    aoc_version: str
    overhead: Resources  # board support package (BSP) logic after place and route
    memory: GlobalMemory
    host_link: HostLink | None  # None if the host and the FPGA share memory
    io_ports_gbit_s: Mapping[str, float]
    power_w: float | None
    builds: int  # number of measured builds that the costs were fitted to
    parts: Mapping[str, Component]
    constants: Mapping[str, ModelConstant]
    reserved: Resources = Resources()  # unused by the BSP, but unavailable to kernels
    packages: tuple[str, ...] = ()  # the usual directory names of its BSP
    memory_name: str = ""  # of `memory`; empty if the names of the board's memories are unknown
    other_memories: Mapping[str, OtherMemory] = frozendict()
    io_channels: Mapping[str, IoChannel] = frozendict()  # by `chan_id`; empty if unknown

    def get_constant(self, name: str) -> float:
        return self.constants[name].value

    @property
    def interval_widening_factor(self) -> float:
        """The multiplier of prediction interval half-widths; it tends to 1 as `builds` grows."""
        return sqrt(1 + self.get_constant("spread_added_variance") / (1 + self.builds))
