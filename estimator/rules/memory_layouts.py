"""Finds the attributes that give an on-chip memory fewer replicas or no arbitration."""

from __future__ import annotations

from collections.abc import Iterator
from math import ceil
from typing import TYPE_CHECKING, NamedTuple

from estimator.formatting import format_list
from estimator.hardware import compiler_versions
from estimator.hardware.banking import DOUBLE_PUMPED_PORT_COUNT
from estimator.hardware.model import Lsu, OnChipMemory
from estimator.rules.index import KernelIndex
from estimator.rules.remedies import Remedy

if TYPE_CHECKING:
    from estimator.editing.editor import SourceEditor

_LAYOUT_ATTRIBUTES = ("numbanks", "bankwidth", "bank_bits")
_RESTRICTING_ATTRIBUTES = (
    *_LAYOUT_ATTRIBUTES,
    *("singlepump", "numreadports", "numwriteports", "max_replicates"),
)
_MAX_BANK_COUNT = 64


class RowBanking(NamedTuple):
    """A layout with one bank for each value of a subscript that is constant in every access."""

    attributes: str
    bank_count: int
    replica_count: int


def find_row_banking(kernel: KernelIndex, memory: OnChipMemory) -> RowBanking | None:
    """Return the layout with the fewest replicas, if one improves on that of `memory`."""
    buffer, layouts = memory.buffers[0], []
    word_bytes = max(lsu.width_bytes for lsu in memory.lsus)
    if kernel.design.hardware.aoc_version < compiler_versions.HAS_BANK_BITS or memory.buffers[1:]:
        return None
    for row_count, row_bytes in zip(
        buffer.dimensions, buffer.compute_row_strides_bytes(), strict=False
    ):
        bank_count, row_words = 1 << (row_count - 1).bit_length(), row_bytes // word_bytes
        is_addressable = row_bytes.bit_count() == 1 and (
            bank_count == row_count or row_count * row_bytes == buffer.size_bytes
        )
        if not (is_addressable and row_words and 1 < bank_count <= _MAX_BANK_COUNT):
            continue
        if replica_count := _count_replicas(kernel, memory, row_bytes, bank_count):
            low_bit = row_words.bit_length() - 1
            bits = range(low_bit + bank_count.bit_length() - 2, low_bit - 1, -1)
            attributes = f"bank_bits({', '.join(map(str, bits))}), bankwidth({word_bytes})"
            layouts.append(RowBanking(attributes, bank_count, replica_count))
    best = min(layouts, key=lambda layout: layout.replica_count, default=None)
    return (
        best if best and (memory.arbitrated or best.replica_count < memory.replica_count) else None
    )


def _count_replicas(
    kernel: KernelIndex, memory: OnChipMemory, row_bytes: int, bank_count: int
) -> int | None:
    """Return the replicas that a bank per row needs, or None if accesses would be arbitrated."""
    groups: dict[object, list[Lsu]] = {}
    for lsu in memory.lsus:
        is_row_constant = all(
            abs(stride) < row_bytes or not stride % (row_bytes * bank_count)
            for stride in lsu.offset.terms.values()
        )
        scope = lsu.first_access.scope if kernel.hardware.kind == "task" else None
        rows = [lsu.offset.constant // row_bytes] if is_row_constant else range(bank_count)
        for row in rows:
            groups.setdefault((scope, row % bank_count), []).append(lsu)
    replica_count = 1
    for lsus in groups.values():
        write_count = sum(lsu.copy_count for lsu in lsus if lsu.first_access.op != "load")
        read_count = sum(lsu.copy_count for lsu in lsus if lsu.first_access.op != "store")
        if write_count >= DOUBLE_PUMPED_PORT_COUNT:
            return None
        free_port_count = DOUBLE_PUMPED_PORT_COUNT - write_count
        replica_count = max(replica_count, ceil(read_count / free_port_count))
    return replica_count


def list_restricting_attributes(memory: OnChipMemory) -> list[str]:
    return [name for name in _RESTRICTING_ATTRIBUTES if name in memory.buffers[0].attributes]


def propose_memory_attributes(
    kernel: KernelIndex, memory: OnChipMemory, editor: SourceEditor
) -> Iterator[Remedy]:
    from estimator.editing.declarations import build_variable_attribute_edits

    buffer, changes = memory.buffers[0], []
    existing = list_restricting_attributes(memory)
    if existing and (memory.arbitrated or "singlepump" in existing):
        names = format_list(f"`{name}`" for name in existing)
        changes.append((f"Remove {names} from `{buffer.name}`.", ""))
    if banking := find_row_banking(kernel, memory):
        description = f"Declare `{buffer.name}` with `__attribute__(({banking.attributes}))`."
        changes.append((description, banking.attributes))
    source = editor.get_text(buffer.location.file)
    for description, added in changes if not buffer.is_argument else ():
        if edits := build_variable_attribute_edits(
            source, buffer.name, buffer.location, added, existing
        ):
            yield Remedy(description, tuple(edits), "safe")
