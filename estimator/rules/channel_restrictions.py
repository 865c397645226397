"""The restrictions on channel calls and I/O ports, which the rule `channel-misuse` reports."""

from collections.abc import Iterator, Sequence
from math import prod

from device_models.board import Board
from estimator.formatting import format_list
from estimator.hardware import compiler_versions
from estimator.hardware.channels import Fifo
from estimator.hardware.coalescing import round_up_to_power_of_two
from estimator.rules.index import DesignIndex, KernelIndex, find_fanin_cone
from estimator.rules.rule import RuleViolation, make_build_error
from frontend.graph.nodes import HOST_PORT, Node
from frontend.graph.operators import CHANNEL_CALLS, OPERATORS
from frontend.preprocessor.predefined import get_vendor_name


def check_channel_restrictions(design: DesignIndex) -> Iterator[RuleViolation]:
    if not design.fifos:
        return
    board = design.estimate.hardware.board
    for fifo in design.fifos:
        if fifo.channel.io not in (None, HOST_PORT) and board.io_channels:
            yield from _check_port(fifo, board)
    yield from _check_shared_ports(design.fifos)
    for kernel in design.kernels.values():
        for call in kernel.get_operators(*sorted(CHANNEL_CALLS)):
            yield from _check_call(call, kernel)
    if design.estimate.design.aoc_version:  # the board's version says little about the spelling
        yield from _check_spelling(design)
    yield from _check_call_sites(design)


def _check_port(fifo: Fifo, board: Board) -> Iterator[RuleViolation]:
    channel, name = fifo.channel, str(fifo.channel.io)
    port = board.io_channels.get(name)
    if port is None:
        yield make_build_error(
            channel.location,
            f"The channel `{channel.name}` names the port `{name}`, which {board.name} lacks.",
            f"Use one of {format_list(f'`{other}`' for other in board.io_channels)}.",
        )
        return
    is_padded = len(channel.scalars) > 1 and (
        round_up_to_power_of_two(channel.width_bits) == port.width_bits
    )
    if channel.width_bits != port.width_bits and not is_padded:
        yield make_build_error(
            channel.location,
            f"The channel `{channel.name}` has {channel.width_bits} bits, "
            f"but the port `{name}` has {port.width_bits}.",
            f"Use a vector or struct of {port.width_bits} bits.",
        )
    for endpoint in fifo.writes if port.direction == "input" else fifo.reads:
        yield make_build_error(
            endpoint.node.location,
            f"The channel `{channel.name}` is {'written' if fifo.writes else 'read'}, "
            f"but the port `{name}` is an {port.direction}.",
            "Use the port of the other direction.",
        )


def _check_shared_ports(fifos: Sequence[Fifo]) -> Iterator[RuleViolation]:
    first_by_port: dict[tuple[str, bool], Fifo] = {}
    for fifo in fifos:
        if (port := fifo.channel.io) and port != HOST_PORT:
            first = first_by_port.setdefault((port, bool(fifo.reads)), fifo)
            if first is not fifo:
                yield make_build_error(
                    fifo.channel.location,
                    f"The channels `{first.name}` and `{fifo.name}` both use the port `{port}`.",
                    "Use one channel for each port.",
                )


def _check_call_sites(design: DesignIndex) -> Iterator[RuleViolation]:
    version = design.estimate.hardware.aoc_version
    is_early = design.estimate.design.aoc_version and (
        version < compiler_versions.ARBITRATES_CHANNEL_CALLS
    )
    for fifo in (fifo for fifo in design.fifos if is_early or fifo.channel.is_pipe):
        kind = "pipe" if fifo.channel.is_pipe else "channel"
        for calls, verb in ((fifo.reads, "read"), (fifo.writes, "written")):
            locations = sorted({call.node.location for call in calls})
            if len(locations) > 1 and len({call.instance for call in calls}) == 1:
                yield make_build_error(
                    locations[1],
                    f"The {kind} `{fifo.name}` is {verb} at {len(locations)} call sites, "
                    f"but aoc {version} allows one.",
                    f"Merge the calls into one, or use a {kind} for each.",
                )


def _check_call(call: Node, kernel: KernelIndex) -> Iterator[RuleViolation]:
    channel, hardware = call.detail.channel, kernel.hardware
    leaves = {
        node.op
        for node in find_fanin_cone(call.operands[1])
        if not node.operands or OPERATORS[node.op].effect
    }
    if not leaves <= {"constant", "compute_id"}:
        message = f"The channel array `{channel.name}` has an index that is not constant"
        fix = "Unroll the loop, or select among constant indices with a `switch`."
        if hardware.aoc_version < compiler_versions.EXPANDS_CHANNEL_INDICES:
            message += f", which aoc {hardware.aoc_version} rejects."
            yield make_build_error(call.location, message, fix)
        else:
            cost = f"The compiler builds a call for each of {prod(channel.dimensions)} channels."
            yield RuleViolation("warning", call.location, f"{message}.", cost, fix)
    if hardware.compute_units > 1 and not hardware.kernel.queries_compute_id:
        role = "reader" if call.op == "channel_read" else "writer"
        yield make_build_error(
            call.location,
            f"The channel `{channel.name}` has a {role} in each of the {hardware.compute_units} "
            f"compute units of `{kernel.name}`.",
            "Use one compute unit, or an `autorun` kernel that indexes an array of channels with "
            "`get_compute_id`.",
        )


def _check_spelling(design: DesignIndex) -> Iterator[RuleViolation]:
    program, version = design.estimate.hardware.program, design.estimate.hardware.aoc_version
    expected = get_vendor_name(version)
    for suffix, location in program.channel_suffixes:
        if suffix != expected:
            yield make_build_error(
                location,
                f"aoc {version} has no channel functions that end in `_{suffix}`.",
                f"Use the suffix `_{expected}`.",
            )
    extension = f"cl_{expected}_channels"
    is_enabled = not {extension, "all"}.isdisjoint(program.extensions)
    is_required = version >= compiler_versions.REQUIRES_CHANNEL_PRAGMA and program.channel_suffixes
    if is_required and not is_enabled:
        yield make_build_error(
            program.channels[0].location,
            f"aoc {version} accepts channels only if the extension `{extension}` is enabled.",
            f"Add `#pragma OPENCL EXTENSION {extension} : enable`.",
        )
