"""Describes where the kernels of a stopped run are waiting, and for each other."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from estimator.hardware.channels import ChannelEndpoint, Fifo
from estimator.simulation.compute_units import UnitModel
from estimator.simulation.native.records import get_address
from estimator.simulation.results import SimulationError
from estimator.simulation.run import HostRun
from frontend.graph.nodes import Node


class _Wait(NamedTuple):
    unit: UnitModel
    call: Node
    fifo: Fifo

    @property
    def peers(self) -> Sequence[ChannelEndpoint]:
        return self.fifo.reads if self.call.op == "channel_write" else self.fifo.writes


def find_deadlock(run: HostRun, fifos: Sequence[Fifo]) -> list[SimulationError]:
    """Return the waits that keep `run` from finishing: a cycle of them first, if there is one.

    Endless kernels that only wait for more data are no deadlock, even in a cycle.
    """
    waits = list(_iter_waits(run, fifos))
    if not waits and not run.list_unfinished_kernels():
        return []
    import networkx

    graph: networkx.DiGraph[int] = networkx.DiGraph()
    graph.add_nodes_from(range(len(waits)))
    indices_by_kernel: dict[str, list[int]] = {}
    for index, wait in enumerate(waits):
        indices_by_kernel.setdefault(wait.unit.hardware.kernel.name, []).append(index)
    graph.add_edges_from(
        (index, other)
        for index, wait in enumerate(waits)
        for peer in wait.peers
        for other in indices_by_kernel.get(peer.kernel, ())
        if peer.compute_id in ((), waits[other].unit.compute_id)
    )
    unfinished = run.list_unfinished_kernels()
    roots = [index for kernel in unfinished for index in indices_by_kernel.get(kernel, ())]
    if not unfinished:
        roots = [index for index, wait in enumerate(waits) if wait.call.op == "channel_write"]
    try:
        cycle = [edge[0] for edge in networkx.find_cycle(graph, roots)] if roots else []
    except networkx.NetworkXNoCycle:
        cycle = []
    if not unfinished and not set(cycle) & set(roots):
        return []
    reachable = (n for root in roots for n in networkx.dfs_preorder_nodes(graph, root))
    errors = [_describe_wait(waits[index], run) for index in dict.fromkeys([*cycle, *reachable])]
    polling = [kernel for kernel in unfinished if kernel not in indices_by_kernel]
    return errors + [_describe_polling(kernel, run) for kernel in polling]


def list_unused_kernels(run: HostRun) -> list[str]:
    """Return the kernels of a deadlocked `run` that the host may not have meant to launch.

    These are the unfinished kernels, if none has transferred an element and others have finished.
    """
    unfinished = run.list_unfinished_kernels()
    units = (unit for kernel in unfinished for unit in run.device.units[kernel])
    transfer_counts = {call.transfer_count for unit in units for call in unit.calls.values()}
    has_finished = any(
        activity.launch_count and name not in run.running
        for name, activity in run.activities.items()
    )
    return unfinished if has_finished and transfer_counts == {0} else []


def describe_cycle_limit(run: HostRun) -> list[SimulationError]:
    """Return the busiest loop of each kernel that was still running."""
    errors = []
    for kernel in run.list_unfinished_kernels() or run.running or list(run.activities)[-1:]:
        units = run.device.units[kernel]
        loop = max(units[0].loops, key=lambda n: units[0].loops[n].header.item_count, default=None)
        location = (loop or units[0].hardware.kernel).location
        message = f"kernel '{kernel}' is still running after {run.cycles:,.0f} cycles"
        errors.append(SimulationError(location, message, kernel))
    return errors


def _iter_waits(run: HostRun, fifos: Sequence[Fifo]) -> Iterator[_Wait]:
    calls = {
        get_address(state): (unit, node)
        for unit in run.device.list_units()
        for node, state in unit.calls.items()
    }
    for fifo in fifos:
        model = run.device.channels.get(fifo.channel.name)
        thread = model.fifos[fifo.element].waiting.head if model else None
        while thread:
            yield _Wait(*calls[get_address(thread.step.call)], fifo)
            thread = thread.next


def _describe_wait(wait: _Wait, run: HostRun) -> SimulationError:
    hardware, fifo = wait.unit.hardware, wait.fifo
    kernel = hardware.kernel.name
    copy = wait.unit.compute_id if hardware.compute_units > 1 else ()
    instance = ChannelEndpoint(kernel, copy, wait.call).instance
    if wait.call.op == "channel_write":
        state, role = (
            f"write to '{fifo.name}', which is full (depth {fifo.channel.depth})",
            "reader",
        )
    else:
        state, role = f"read from '{fifo.name}', which is empty", "writer"
    if not wait.peers:
        cause = "its input is exhausted" if fifo.channel.io else f"it has no {role}"
    else:
        peer = wait.peers[0]
        cause = f"its {role} '{peer.instance}' "
        if peer.kernel in run.running:
            cause += "is waiting too"
        elif peer.kernel in run.activities and run.activities[peer.kernel].launch_count:
            cause += "has finished"
        else:
            cause += "has not been launched"
    message = f"kernel '{instance}' waits to {state}; {cause}"
    return SimulationError(wait.call.location, message, kernel, name=fifo.name)


def _describe_polling(kernel: str, run: HostRun) -> SimulationError:
    units = run.device.units[kernel]
    loops = {get_address(state): loop for unit in units for loop, state in unit.loops.items()}
    steps = (thread.step for thread in run.device.list_scheduled_threads())
    active = (loops.get(get_address(step.loop)) for step in steps if step.loop)
    polling = (loop for loop, state in units[0].loops.items() if state.is_polling)
    loop = next(filter(None, active), None) or next(polling, None)
    message = f"kernel '{kernel}' repeats this loop for ever: nothing can change what it waits for"
    return SimulationError((loop or units[0].hardware.kernel).location, message, kernel)
