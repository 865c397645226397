"""A channel that is too shallow for its traffic, or much deeper than it needs to be.

A writer stalls while its channel is full. If the reader first waits for something that the writer
sends later, the kernels deadlock; if it only starts late, they lose throughput. A deep channel
takes RAM blocks whether or not it fills. `lint` simulates the launch to find the depths, provided
that it determines every trip count and branch and takes at most 4 million cycles. For other
launches, use `simulate`. A larger depth is a safe fix. A smaller one may not suit another launch.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from estimator.area.shared import count_channel_ram_blocks
from estimator.formatting import format_count
from estimator.rules.index import DesignIndex
from estimator.rules.remedies import Remedy
from estimator.rules.rule import Rule, RuleExample, RuleViolation
from frontend.graph.nodes import Channel

if TYPE_CHECKING:
    from estimator.editing.editor import SourceEditor

_MIN_SURPLUS_RAM_BLOCKS = 2


def _check_design(design: DesignIndex) -> Iterator[RuleViolation]:
    board = design.estimate.hardware.board
    advice = design.simulate_depths() if _may_need_other_depths(design) else None
    if advice is None:
        return
    channels = dict.fromkeys(fifo.channel for fifo in design.fifos if not fifo.channel.io)
    depths = {channel: advice.depths.get(channel.name, channel.depth) for channel in channels}
    too_shallow = [channel for channel, depth in depths.items() if depth > channel.depth]
    for channel in too_shallow:
        remedy = partial(_propose_depth, channel, depths[channel], advice.speedup)
        yield RuleViolation(
            "warning" if advice.speedup is None else "note",
            channel.location,
            f"The channel `{channel.name}` needs a depth of {depths[channel]:,}.",
            f"At depth {channel.depth:,}, "
            + ("the kernels deadlock." if advice.speedup is None else "its writer stalls."),
            f"Declare it with `__attribute__((depth({depths[channel]})))`.",
            propose=remedy,
            fallback_fix="Reorder the calls, so that the reader keeps up with the writer."
            * (advice.speedup is None),
            needs_gain=advice.speedup is not None,
        )
    for channel, depth in depths.items() if not too_shallow else ():
        block_count = count_channel_ram_blocks(channel, channel.depth, board)
        if block_count - count_channel_ram_blocks(channel, depth, board) >= _MIN_SURPLUS_RAM_BLOCKS:
            yield RuleViolation(
                "note",
                channel.location,
                f"The channel `{channel.name}` needs a depth of only {depth:,}.",
                f"{format_count(block_count, 'RAM block')} for a depth of {channel.depth:,}.",
                "",
                propose=partial(_propose_depth, channel, depth, 1.0),
                needs_gain=True,
            )


def _may_need_other_depths(design: DesignIndex) -> bool:
    """Return whether a simulation, which is slow, can find anything.

    Kernels that stream through a tree of channels in one loop each run at any depth.
    """
    board = design.estimate.hardware.board
    fifos = [fifo for fifo in design.fifos if not fifo.channel.io]
    endpoints = [endpoint for fifo in fifos for endpoint in (*fifo.reads, *fifo.writes)]
    has_cycle = bool(fifos) and len(fifos) >= len({endpoint.instance for endpoint in endpoints})
    has_phases = any(len(design.kernels[each.kernel].leaf_loops) > 1 for each in endpoints)
    is_deep = any(
        count_channel_ram_blocks(fifo.channel, fifo.channel.depth, board) >= _MIN_SURPLUS_RAM_BLOCKS
        for fifo in fifos
    )
    return has_cycle or has_phases or is_deep


def _propose_depth(
    channel: Channel, depth: int, speedup: float | None, editor: SourceEditor
) -> Iterator[Remedy]:
    from estimator.editing.declarations import build_variable_attribute_edits

    source, attribute = editor.get_text(channel.location.file), f"depth({depth})"
    edits = build_variable_attribute_edits(
        source, channel.name, channel.location, attribute, ["depth"]
    )
    if edits:
        remedy = Remedy(
            f"Declare `{channel.name}` with `__attribute__(({attribute}))`.",
            tuple(edits),
            "safe" if depth > channel.depth else "unsafe",
            simulated_speedup=speedup,
            removes_deadlock=speedup is None,
        )
        is_macro = any(editor.replaces_macro(edit, "depth") for edit in edits)
        yield remedy._replace(applicability="manual") if is_macro else remedy


_PACKET_SOURCE = """
    #pragma OPENCL EXTENSION cl_altera_channels : enable
    channel int payload{depth};
    channel int checksum;

    __kernel void send(__global const int *restrict in)
    {{
        int sum = 0;
        for (int i = 0; i < 500; i++) {{
            write_channel_altera(payload, in[i]);
            sum += in[i];
        }}
        write_channel_altera(checksum, sum);
    }}

    __kernel void receive(__global int *restrict out)
    {{
        int sum = read_channel_altera(checksum);
        for (int i = 0; i < 500; i++)
            out[i] = read_channel_altera(payload) ^ sum;
    }}
"""

RULE = Rule(
    "channel-depth",
    __doc__,
    ("warning", "note"),
    bad=RuleExample(_PACKET_SOURCE.format(depth="")),
    good=RuleExample(_PACKET_SOURCE.format(depth=" __attribute__((depth(512)))")),
    check_design=_check_design,
    automatic_fix="safe or unsafe",
    merges_remedies=True,
)
