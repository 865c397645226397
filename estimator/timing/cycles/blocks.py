"""Computes the latency of a block, and the cycles for which one thread occupies its resources."""

from typing import NamedTuple

from estimator.memory_system.costs import RequestCost, compute_request_cost
from estimator.timing.cycles.parameters import TimingParameters
from estimator.timing.demand import BlockDemand


class BlockCost(NamedTuple):
    latency_cycles: float
    group_latency_cycles: float  # of the slowest thread of a work-group
    lsu_cycles: float  # of its slowest global LSU
    dram_cycles: float  # of the interconnect and DRAM
    concentrated_cycles: float  # `dram_cycles` times the fraction of the launch that has none
    arbiter_cycles: float  # of its busiest on-chip memory bank
    requests: list[RequestCost]  # by `BlockDemand.lsus`


def compute_block_cost(
    block: BlockDemand, parameters: TimingParameters, group_count: float
) -> BlockCost:
    requests, lsu_cycles, dram_cycles, concentrated_cycles = [], 0.0, 0.0, 0.0
    for lsu in block.lsus:
        cost = compute_request_cost(lsu.counts, lsu.layout, parameters.memory)
        requests.append(cost)
        rate = lsu.counts.requests / block.thread_count
        lsu_cycles = max(lsu_cycles, cost.port_cycles * rate / lsu.copy_count)
        dram_cycles += cost.shared_cycles * rate
        concentrated_cycles += cost.shared_cycles * rate * (1 - lsu.duty_cycle)
    latency_cycles = block.logic_cycles + len(block.waits) * parameters.bypass_cycles
    group_latency_cycles = latency_cycles
    group_threads = max(1, block.thread_count / (group_count * block.group_max_count or 1))
    for indices, probability, is_divergent in block.waits:
        if indices:
            cycles = max([requests[i].latency_cycles for i in indices]) - parameters.bypass_cycles
            latency_cycles += cycles * probability
            group_latency_cycles += cycles * min(1, probability * group_threads**is_divergent)
    arbiter_cycles = max([arbiter.busiest_bank_cycles for arbiter in block.arbiters], default=0)
    return BlockCost(
        max(1, latency_cycles),
        max(1, group_latency_cycles),
        lsu_cycles,
        dram_cycles,
        concentrated_cycles,
        arbiter_cycles,
        requests,
    )
