"""Executes a slice along its axis exactly, and skips the steps that repeat earlier ones.

When two consecutive sequences of steps take the same paths and change the state by the same amount,
every value is affine in the number of repetitions. The margins then tell how often the sequence
repeats, and the trace jumps past them all. Repetitions nest, so a flattened loop nest of any size
takes a few dozen steps, however its counters are spelled.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from math import exp, log, prod
from operator import sub
from random import Random
from typing import NamedTuple

from estimator.timing.execution.slices import Slice
from estimator.timing.execution.vectors import Values, VectorFactory, find_maximum
from frontend.graph.arithmetic import Number

MAX_LENGTH = 1 << 50  # a longer trace counts as infinite

_MAX_PERIOD_RUNS = 96
_MAX_UNFOLDED_STEPS = 256  # a slice with no repetition in this many steps is taken to have none
_MIN_FOLDED_COUNT = 3


class Run(NamedTuple):
    """One step, or `count` repetitions of `body` that each add `state_delta` to the state."""

    length: int
    state: tuple[Number, ...]  # before its first step
    margins: list[int]  # of each step of `body`: the minimum over the repetitions
    body: Sequence[Run] = ()
    repetition_count: int = 1
    state_delta: tuple[Number, ...] = ()


class Box(NamedTuple):
    """The indices `start + sum(i * stride for i < extent)`, whose steps all take one path."""

    start: int
    dimensions: tuple[tuple[int, int], ...]  # extents and strides, outermost first
    is_mixed: bool = False  # the path of an inner axis still varies within it
    weight: float = 1  # above 1 if it is in a segment that stands for `stratum`
    stratum: range | None = None

    def list_corners(self) -> list[int]:
        indices = [self.start]
        for extent, stride in self.dimensions:
            indices += [index + (extent - 1) * stride for index in indices]
        return indices

    def draw_index(self, random: Random) -> int:
        return self.start + sum([random.randrange(n) * stride for n, stride in self.dimensions])

    def get_range(self, start: int, end: int) -> range:
        """Return the indices over which its elements `start` to `end` are spread."""
        if not self.dimensions:
            return range(self.start, self.start + 1)
        (_, stride), *inner = self.dimensions
        inner_size = prod([extent for extent, _ in inner])
        inner_span = sum([(extent - 1) * inner_stride for extent, inner_stride in inner])
        first, last = start // inner_size, (end - 1) // inner_size
        return range(self.start + first * stride, self.start + last * stride + inner_span + 1)


class Trace:
    """The execution of `slice` on `inputs`, for `length` indices from `start`.

    `state` is that at `start`, unless it is the initial one.
    """

    def __init__(
        self, slice: Slice, inputs: Sequence[Number], start: int = 0, state: Sequence[Number] = ()
    ) -> None:
        self.slice, self.inputs, self._start = slice, inputs, start
        self.runs: list[Run] = []
        self.length = 0
        self.step_count = 0  # executed, not skipped
        self.has_exited = False  # an exit condition failed in the last step
        self.has_folded = False
        self.change_counts = [0] * len(slice.root_slots)  # between executed steps, for each root
        self._registers = slice.create_registers(inputs)
        self.state = tuple(state) or slice.get_initial_state(self._registers)
        self._root_values: list[Number] = []
        self._checkpoints: list[tuple[int, list[Number]]] = []  # lengths and exit distances
        self._shapes: list[int] = []  # of `runs`; equal shapes take equal paths
        self._shape_ids: dict[Hashable, int] = {}

    def extend_to(self, length: int, max_steps: int) -> bool:
        """Execute until `length` or an exit, and return whether `max_steps` in all suffice."""
        length = min(length, MAX_LENGTH)
        while self.length < length and not self.has_exited:
            if self.step_count >= (
                max_steps if self.has_folded else min(max_steps, _MAX_UNFOLDED_STEPS)
            ):
                return False
            self._execute_step()
            while not self.has_exited and self.length < length and self._fold_repetition():
                self.has_folded = True
        return True

    def list_boxes(self, length: int) -> list[Box]:
        """Return boxes that partition the first `length` indices."""
        return list(_iter_boxes(self.runs, self._start, self._start + length, ()))

    def extrapolate_exit(self) -> int | None:
        """Return the length at which an exit would be reached, if the distance that its operands
        have covered goes on growing as a power of the length. Return None if none approaches."""
        if len(self._checkpoints) < 3:
            return None
        (_, initial), *_, (half_length, halfway), (length, latest) = self._checkpoints
        estimates = []
        for total, earlier, later in zip(initial, halfway, latest, strict=True):
            if total > earlier > later:
                exponent = log(length / half_length) / log((total - later) / (total - earlier))
                estimates.append(log(length) + exponent * log(total / (total - later)))
        return round(exp(min(log(MAX_LENGTH), *estimates))) if estimates else None

    def _execute_step(self) -> None:
        step = self.slice.execute_step(self._registers, self._start + self.length, self.state)
        self._append_run(Run(1, self.state, step.margins), step.signature)
        self.state, self.has_exited = step.next_state, not step.repeats
        self.length += 1
        self.step_count += 1
        if self.step_count & (self.step_count - 1) == 0:
            self._checkpoints.append((self.length, self.slice.get_exit_distances(self._registers)))
        root_values = [self._registers[slot] for slot in self.slice.root_slots]
        if root_values != self._root_values:
            for index, previous in enumerate(self._root_values):
                self.change_counts[index] += previous != root_values[index]
            self._root_values = root_values

    def _append_run(self, run: Run, shape: Hashable) -> None:
        self.runs.append(run)
        self._shapes.append(self._shape_ids.setdefault(shape, len(self._shape_ids)))

    def _fold_repetition(self) -> bool:
        """If the trace ends in a sequence and its repetition, skip all further repetitions."""
        shapes = self._shapes
        for size in range(1, min(len(shapes) // 2, _MAX_PERIOD_RUNS) + 1):
            if shapes[-1] == shapes[-1 - size] and shapes[-size:] == shapes[-2 * size : -size]:
                first, second = self.runs[-2 * size : -size], self.runs[-size:]
                if run := self._build_repetition(first, second):
                    shape = tuple(shapes[-size:]), run.repetition_count, run.state_delta
                    del self.runs[-2 * size :], shapes[-2 * size :]
                    self._append_run(run, shape)
                    self.length += run.length - 2 * (run.length // run.repetition_count)
                    self.state = tuple(
                        value + run.repetition_count * delta
                        for value, delta in zip(run.state, run.state_delta, strict=True)
                    )
                    return True
        return False

    def _build_repetition(self, first: list[Run], second: list[Run]) -> Run | None:
        state_delta = tuple(map(sub, second[0].state, first[0].state))
        if state_delta != tuple(map(sub, self.state, second[0].state)):
            return None
        period = sum([run.length for run in first])
        margins = _concatenate_margins(first)
        losses = list(map(sub, margins, _concatenate_margins(second)))
        counts = [-(-m // loss) for m, loss in zip(margins, losses, strict=True) if loss > 0]
        count = min(counts, default=MAX_LENGTH)
        if count < _MIN_FOLDED_COUNT:
            return None
        count = min(count, MAX_LENGTH // period + _MIN_FOLDED_COUNT)
        margins = [
            margin - loss * (count - 1) if loss > 0 else margin
            for margin, loss in zip(margins, losses, strict=True)
        ]
        return Run(period * count, first[0].state, margins, first, count, state_delta)


def _concatenate_margins(runs: list[Run]) -> list[int]:
    margins: list[int] = []
    for run in runs:
        margins += run.margins
    return margins


def _iter_boxes(
    runs: Sequence[Run], start: int, end: int, dimensions: tuple[tuple[int, int], ...]
) -> Iterator[Box]:
    for run in runs:
        if start >= end:
            return
        if run.body:
            period = run.length // run.repetition_count
            count = min(run.repetition_count, (end - start) // period)
            if count:
                yield from _iter_boxes(run.body, start, end, (*dimensions, (count, period)))
            if count < run.repetition_count:
                yield from _iter_boxes(run.body, start + count * period, end, dimensions)
        else:
            yield Box(start, dimensions)
        start += run.length


class StateLookup:
    """The state of a slice at many points, each in one of several traces.

    Every sequence of runs gets its own range of keys, and each level of nesting is one search.
    """

    def __init__(
        self,
        traces: Sequence[Trace],
        trace_indices: Values,
        indices: Values,
        make_vector: VectorFactory,
    ) -> None:
        self._make_vector = make_vector
        self._runs: list[Run] = []
        self._levels: list[tuple[Values, Values]] = []  # the run and repetition of each point
        max_length = find_maximum(indices) + 1
        sequences: list[Sequence[Run]] = [trace.runs for trace in traces]
        sequence_starts, run_starts, body_indices, key = [], [], [], 0
        for sequence in sequences:  # the list grows meanwhile
            sequence_starts.append(key)
            for run in sequence:
                self._runs.append(run)
                run_starts.append(key)
                body_indices.append(len(sequences) if run.body else None)
                sequences += [run.body] if run.body else []
                key += min(run.length, max_length)
        starts = make_vector(run_starts)
        periods = make_vector([run.length // run.repetition_count for run in self._runs])
        body_starts = make_vector(
            [
                start if index is None else sequence_starts[index]
                for start, index in zip(run_starts, body_indices, strict=True)
            ]
        )
        is_nested = make_vector([bool(run.body) for run in self._runs])
        keys = make_vector(sequence_starts).take(trace_indices) + indices
        while True:
            self._rows = rows = starts.searchsorted(keys, side="right") - 1
            if not find_maximum(is_nested.take(rows)):
                return
            offsets, period = keys - starts.take(rows), periods.take(rows)
            self._levels.append((rows, offsets // period))
            keys = body_starts.take(rows) + offsets % period

    def get_values(self, state_index: int) -> Values:
        values = self._make_vector([run.state[state_index] for run in self._runs]).take(self._rows)
        deltas = [run.state_delta[state_index] if run.body else 0 for run in self._runs]
        if any(deltas):
            delta_vector = self._make_vector(deltas)
            for rows, repetitions in self._levels:
                values = values + delta_vector.take(rows) * repetitions
        return values
